//! The allocator's own events and memory.

use crate::{StackId, TypeId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Malloc {
    pub allocator: Allocator,
    /// The `memory_*` events come from glibc's probes. Otherwise they are inferred from calls and system calls.
    pub probes: bool,
    /// Every event, by name and stack.
    pub totals: Vec<EventTotal>,
    /// The first events of each name, in order of time.
    pub firings: Vec<Firing>,
    /// glibc's arenas, the main one first.
    pub arenas: Vec<Arena>,
    /// At the exit or the snapshot. `None` when the process was killed outright, or called `exec`.
    pub ledger: Option<Ledger>,
    pub pinned_by: Vec<Pin>,
}

/// Where a process has several, the later one is the one that it uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Allocator {
    /// None was found.
    #[default]
    Unknown,
    Glibc,
    Musl,
    /// One that the program or a library defines, and that memops does not know.
    Custom,
    Jemalloc,
    Mimalloc,
    Tcmalloc,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventTotal {
    /// A probe, such as `memory_sbrk_more`, or a call, such as `mmap`.
    pub name: String,
    pub stack: Option<StackId>,
    pub events: u64,
    /// What the allocator took from the system, and what it gave back.
    pub grown_bytes: u64,
    pub returned_bytes: u64,
    /// For `memory_arena_reuse`, the time since `memory_arena_reuse_wait`.
    pub wait_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Firing {
    pub name: String,
    pub time_ns: u64,
    pub tid: u32,
    /// In the probe's order. `None` for one that could not be read or inferred.
    pub arguments: Vec<Option<i64>>,
    pub stack: Option<StackId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arena {
    /// Of its first heap. `None` for the main arena.
    pub address: Option<u64>,
    /// How many threads took it, and the ids of the first of them.
    pub threads: u64,
    pub tids: Vec<u32>,
    /// `None` without a ledger.
    pub memory: Option<ArenaMemory>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArenaMemory {
    pub heaps: u64,
    /// The size of its heaps, resident or not.
    pub mapped: u64,
    pub live: u64,
    pub slack: Slack,
}

/// Resident bytes by what they hold. Those of memops are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// The sizes of the live blocks, resident or not. `None` when no allocator was found.
    pub requested: Option<u64>,
    /// The resident part of the live blocks.
    pub live: u64,
    /// `None` unless the allocator is glibc's. Those bytes are then in `other`.
    pub slack: Option<Slack>,
    pub stacks: u64,
    pub files: u64,
    pub other: u64,
}

/// Resident bytes that the allocator has and the program does not use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slack {
    /// Headers, padding and the arenas' own state.
    pub overhead: u64,
    /// Free, in whole pages that `malloc_trim` returns.
    pub trimmable: u64,
    /// Free, in pages that hold part of a live block.
    pub pinned: u64,
    /// Free, and kept ready: threads' caches, and the tops of arenas other than the main one.
    pub cached: u64,
}

/// Live blocks of one stack and type that keep free memory resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub stack: Option<StackId>,
    pub ty: Option<TypeId>,
    pub held: Held,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    /// The blocks that border on free memory.
    pub blocks: u64,
    /// Their part of [`Slack::pinned`].
    pub pinned: u64,
    /// The part of [`Slack::trimmable`] below them, which `free` cannot return since it only cuts a heap's end.
    pub trimmable: u64,
}

fn sum<const N: usize>(parts: [u64; N]) -> u64 {
    parts.into_iter().fold(0, u64::saturating_add)
}

impl EventTotal {
    pub fn absorb(&mut self, more: &Self) {
        self.events = sum([self.events, more.events]);
        self.grown_bytes = sum([self.grown_bytes, more.grown_bytes]);
        self.returned_bytes = sum([self.returned_bytes, more.returned_bytes]);
        self.wait_ns = sum([self.wait_ns, more.wait_ns]);
    }
}

impl Ledger {
    pub fn resident(&self) -> u64 {
        sum([self.live, self.slack.map_or(0, Slack::resident), self.stacks, self.files, self.other])
    }
}

impl Slack {
    pub fn free(self) -> u64 {
        sum([self.trimmable, self.pinned, self.cached])
    }

    pub fn resident(self) -> u64 {
        sum([self.overhead, self.free()])
    }
}

impl Held {
    pub fn bytes(self) -> u64 {
        sum([self.pinned, self.trimmable])
    }
}

impl std::ops::AddAssign for Slack {
    fn add_assign(&mut self, more: Self) {
        *self = Self {
            overhead: sum([self.overhead, more.overhead]),
            trimmable: sum([self.trimmable, more.trimmable]),
            pinned: sum([self.pinned, more.pinned]),
            cached: sum([self.cached, more.cached]),
        };
    }
}

impl std::ops::AddAssign for Held {
    fn add_assign(&mut self, more: Self) {
        *self = Self {
            blocks: sum([self.blocks, more.blocks]),
            pinned: sum([self.pinned, more.pinned]),
            trimmable: sum([self.trimmable, more.trimmable]),
        };
    }
}
