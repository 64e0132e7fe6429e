//! Resident memory by what it holds, by arena, and by the blocks that keep it.

use crate::{Query, Stack};
use memops_profile::Profile;
use memops_profile::malloc::{self as model, Held, Malloc};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// These add up to the resident size. What is `None` could not be told apart, and is in `other`.
#[derive(Clone, Copy, Serialize)]
pub struct Ledger {
    pub live: Option<u64>,
    pub overhead: Option<u64>,
    pub trimmable: Option<u64>,
    pub pinned: Option<u64>,
    pub cached: Option<u64>,
    pub stacks: u64,
    pub files: u64,
    pub other: u64,
}

impl Ledger {
    pub(super) fn new(model::Ledger { requested, live, slack, stacks, files, other }: model::Ledger) -> Self {
        Self {
            live: requested.map(|_| live),
            overhead: slack.map(|slack| slack.overhead),
            trimmable: slack.map(|slack| slack.trimmable),
            pinned: slack.map(|slack| slack.pinned),
            cached: slack.map(|slack| slack.cached),
            stacks,
            files,
            other,
        }
    }

    /// Each part's label, bytes and meaning.
    pub fn rows(&self) -> [(&'static str, Option<u64>, &'static str); 8] {
        let other = match self.overhead {
            Some(_) => "zeroed globals, and anonymous mappings",
            None => "zeroed globals, anonymous mappings, and what is not measured above",
        };
        [
            ("live blocks", self.live, "the part of them that was touched"),
            ("overhead", self.overhead, "headers, padding and arenas"),
            ("free, trimmable", self.trimmable, "whole pages, which malloc_trim(0) returns"),
            ("free, pinned", self.pinned, "shares its pages with live blocks"),
            ("free, cached", self.cached, "threads' caches and the ends of arenas"),
            ("stacks", Some(self.stacks), "of running and of finished threads"),
            ("files", Some(self.files), "code, data, mapped files and shared memory"),
            ("other", Some(self.other), other),
        ]
    }
}

#[derive(Serialize)]
pub struct Arena<'a> {
    /// `main`, or the address of its first heap.
    pub name: String,
    pub threads: u64,
    pub tids: &'a [u32],
    /// These are `None` without a ledger. `live_bytes` and `free_bytes` are resident.
    pub heaps: Option<u64>,
    pub mapped_bytes: Option<u64>,
    pub live_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
}

impl<'a> Arena<'a> {
    pub(super) fn new(arena: &'a model::Arena) -> Self {
        Self {
            name: arena.address.map_or("main".into(), |address| format!("{address:#x}")),
            threads: arena.threads,
            tids: &arena.tids,
            heaps: arena.memory.map(|memory| memory.heaps),
            mapped_bytes: arena.memory.map(|memory| memory.mapped),
            live_bytes: arena.memory.map(|memory| memory.live),
            free_bytes: arena.memory.map(|memory| memory.slack.free()),
        }
    }
}

#[derive(Serialize)]
pub struct Pin<'a> {
    pub stack: Stack<'a>,
    #[serde(rename = "type")]
    pub type_name: Option<&'a str>,
    /// The type is a struct, a class or the like.
    #[serde(skip)]
    pub is_record: bool,
    pub blocks: u64,
    /// The free memory that stays resident for them, and the part of it that `malloc_trim` returns.
    pub bytes: u64,
    pub trimmable_bytes: u64,
}

/// Most bytes first. `None` where free memory was not measured.
pub fn pins<'a>(profile: &'a Profile, malloc: &Malloc, query: &Query) -> Option<Vec<Pin<'a>>> {
    malloc.ledger?.slack?;
    let mut sums = BTreeMap::<_, Held>::new();
    for pin in &malloc.pinned_by {
        *sums.entry((Stack::new(profile, pin.stack).skipping(&query.skip).id, pin.ty)).or_default() += pin.held;
    }
    let mut pins: Vec<_> = (sums.into_iter())
        .map(|((stack, ty), held)| Pin {
            stack: Stack::new(profile, stack),
            type_name: ty.map(|ty| profile.type_name(ty)),
            is_record: ty.is_some_and(|ty| profile.ty(ty).record_kind().is_some()),
            blocks: held.blocks,
            bytes: held.bytes(),
            trimmable_bytes: held.trimmable,
        })
        .collect();
    pins.sort_by_key(|pin| Reverse(pin.bytes));
    Some(pins)
}
