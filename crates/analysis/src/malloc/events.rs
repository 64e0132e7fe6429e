//! The allocator's events, by stack and one by one.

use super::recorded;
use crate::words::{self, total};
use crate::{Query, Source, Stack};
use memops_profile::Profile;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const PROBE_PREFIX: &str = "memory_";

/// The events of one name from one stack.
#[derive(Clone, Serialize)]
pub struct Cause<'a> {
    pub name: &'a str,
    pub stack: Stack<'a>,
    pub events: u64,
    pub grown_bytes: u64,
    pub returned_bytes: u64,
    #[serde(skip)]
    pub wait_ns: u64,
}

impl Cause<'_> {
    pub fn is_probe(&self) -> bool {
        self.name.starts_with(PROBE_PREFIX)
    }

    pub fn moved_bytes(&self) -> u64 {
        total([self.grown_bytes, self.returned_bytes])
    }
}

#[derive(Serialize)]
pub struct Firing<'a> {
    pub name: &'a str,
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub args: &'a [Option<i64>],
    /// The arguments in words.
    pub text: String,
    pub stack: Stack<'a>,
}

impl Firing<'_> {
    /// Whether it tells of a changed parameter. `memory_mallopt` only announces one.
    pub fn is_setting(&self) -> bool {
        self.name.starts_with("memory_mallopt_") || self.name.starts_with("memory_tunable_")
    }

    pub fn is_trouble(&self) -> bool {
        self.name.ends_with("_retry") && self.name != "memory_arena_retry" || self.name.ends_with("double_free")
    }
}

pub fn causes<'a>(profile: &'a Profile, query: &Query) -> Vec<Cause<'a>> {
    let mut sums = BTreeMap::<_, memops_profile::malloc::EventTotal>::new();
    for part in recorded(profile).flat_map(|(_, malloc)| &malloc.totals) {
        let stack = Stack::new(profile, part.stack).skipping(&query.skip);
        sums.entry((part.name.as_str(), stack.id)).and_modify(|sum| sum.absorb(part)).or_insert_with(|| part.clone());
    }
    ranked(sums.into_iter().map(|((name, stack), sum)| Cause {
        name,
        stack: Stack::new(profile, stack),
        events: sum.events,
        grown_bytes: sum.grown_bytes,
        returned_bytes: sum.returned_bytes,
        wait_ns: sum.wait_ns,
    }))
}

/// Adds up the causes of one name whose stacks have the same origin. Each sum keeps its largest part's stack.
pub fn by_origin<'a>(causes: &[Cause<'a>]) -> Vec<Cause<'a>> {
    let mut sums = BTreeMap::new();
    for cause in causes {
        let add = |sum: &mut Cause| {
            sum.events = total([sum.events, cause.events]);
            sum.grown_bytes = total([sum.grown_bytes, cause.grown_bytes]);
            sum.returned_bytes = total([sum.returned_bytes, cause.returned_bytes]);
        };
        sums.entry((cause.name, cause.stack.origin().map(Source::key)))
            .and_modify(add)
            .or_insert_with(|| cause.clone());
    }
    ranked(sums.into_values())
}

fn ranked<'a>(causes: impl Iterator<Item = Cause<'a>>) -> Vec<Cause<'a>> {
    let mut causes: Vec<_> = causes.collect();
    causes.sort_by_key(|cause| Reverse((cause.moved_bytes(), cause.events)));
    causes
}

/// Those of the probes, in order of time.
pub fn firings(profile: &Profile) -> Vec<Firing<'_>> {
    let mut firings = Vec::new();
    for (process, malloc) in recorded(profile) {
        firings.extend(malloc.firings.iter().filter(|firing| firing.name.starts_with(PROBE_PREFIX)).map(|firing| {
            Firing {
                name: &firing.name,
                time_ns: firing.time_ns,
                pid: process.identity.pid,
                tid: firing.tid,
                args: &firing.arguments,
                text: describe(&firing.name, &firing.arguments),
                stack: Stack::new(profile, firing.stack),
            }
        }));
    }
    firings.sort_by_key(|firing| firing.time_ns);
    firings
}

#[derive(Clone, Copy)]
enum Kind {
    Address,
    Bytes,
    Number,
    Parameter,
}

/// What an event's arguments are, in their order.
fn arguments_of(name: &str) -> &'static [(&'static str, Kind)] {
    use Kind::*;
    match name.strip_prefix(PROBE_PREFIX).unwrap_or(name) {
        "sbrk_more" => &[("at", Address), ("by", Bytes)],
        "sbrk_less" => &[("to", Address), ("by", Bytes)],
        "heap_new" | "heap_more" | "heap_less" | "heap_free" => &[("heap", Address), ("size", Bytes)],
        "arena_new" => &[("arena", Address), ("for", Bytes)],
        "arena_reuse" | "arena_reuse_free_list" => &[("arena", Address), ("avoiding", Address)],
        "arena_reuse_wait" => &[("mutex", Address), ("arena", Address), ("avoiding", Address)],
        "arena_retry" => &[("size", Bytes), ("failed in arena", Address)],
        "malloc_retry" | "calloc_retry" => &[("size", Bytes)],
        "realloc_retry" => &[("size", Bytes), ("block", Address)],
        "memalign_retry" => &[("size", Bytes), ("alignment", Number)],
        "mallopt" => &[("parameter", Parameter), ("value", Number)],
        "mallopt_free_dyn_thresholds" => &[("mmap threshold", Bytes), ("trim threshold", Bytes)],
        "tcache_double_free" => &[("block", Address), ("bin", Number)],
        "malloc_trim" => &[("pad", Bytes)],
        "brk" => &[("to", Address)],
        "mmap" | "munmap" | "mprotect" | "madvise" => &[("at", Address), ("size", Bytes)],
        "mremap" => &[("at", Address), ("from", Bytes), ("to", Bytes)],
        name if name.starts_with("mallopt_") || name.starts_with("tunable_") => &[("set to", Number), ("from", Number)],
        _ => &[("first", Number), ("second", Number), ("third", Number)],
    }
}

/// `heap 0x7f2c18000000, size 135.2 kB`. What is not known is left out.
pub fn describe(name: &str, arguments: &[Option<i64>]) -> String {
    let word = |(&(label, kind), value): (&(&str, Kind), &Option<i64>)| {
        let text = match (kind, (*value)?) {
            (Kind::Address, 0) => return None,
            (Kind::Address, address) => format!("{address:#x}"),
            (Kind::Bytes, bytes) => words::bytes(bytes as u64),
            (Kind::Number, number) => number.to_string(),
            (Kind::Parameter, number) => parameter(number).map_or_else(|| number.to_string(), String::from),
        };
        Some(format!("{label} {text}"))
    };
    arguments_of(name).iter().zip(arguments).filter_map(word).collect::<Vec<_>>().join(", ")
}

fn parameter(number: i64) -> Option<&'static str> {
    Some(match number {
        1 => "M_MXFAST",
        -1 => "M_TRIM_THRESHOLD",
        -2 => "M_TOP_PAD",
        -3 => "M_MMAP_THRESHOLD",
        -4 => "M_MMAP_MAX",
        -5 => "M_CHECK_ACTION",
        -6 => "M_PERTURB",
        -7 => "M_ARENA_TEST",
        -8 => "M_ARENA_MAX",
        _ => return None,
    })
}
