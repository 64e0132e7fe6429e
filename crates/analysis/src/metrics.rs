//! The figures of a whole recording that `check` budgets and `diff` compares.

use crate::words::{self, total};
use crate::{
    Error, Measured, Query, Tally, TallyKey, coverage, heap, leaks, locks, lookup, quantity, require_mode, sharing,
    types,
};
use memops_profile::{Mode, Profile};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Count,
    Bytes,
    Nanoseconds,
}

impl Unit {
    pub fn show(self, value: u64) -> String {
        match self {
            Self::Count => words::count(value),
            Self::Bytes => words::bytes(value),
            Self::Nanoseconds => words::duration(value),
        }
    }

    pub fn parse(self, text: &str) -> Option<u64> {
        match self {
            Self::Count => quantity::count(text),
            Self::Bytes => quantity::bytes(text),
            Self::Nanoseconds => quantity::nanoseconds(text).or_else(|| text.trim().parse().ok()),
        }
    }
}

pub struct Metric {
    /// The first is the one that reports use.
    pub names: &'static [&'static str],
    pub unit: Unit,
    /// It depends on the geometry of the modelled cache.
    pub modelled: bool,
    /// Narrowed by `Query::type_name`. What was not recorded is an error.
    pub value: fn(&Profile, &Query) -> Result<u64, Error>,
}

const fn metric(
    names: &'static [&'static str],
    unit: Unit,
    value: fn(&Profile, &Query) -> Result<u64, Error>,
) -> Metric {
    Metric { names, unit, modelled: false, value }
}

const fn modelled(names: &'static [&'static str], value: fn(&Profile, &Query) -> Result<u64, Error>) -> Metric {
    Metric { names, unit: Unit::Count, modelled: true, value }
}

pub const METRICS: &[Metric] = &[
    metric(&["leaked_bytes"], Unit::Bytes, |p, q| leaks::view(p, q)?.leaked_bytes().ok_or_else(Error::no_leak_scan)),
    metric(&["peak_bytes"], Unit::Bytes, |p, q| Ok(blocks(p, q)?.peak_bytes)),
    metric(&["end_bytes"], Unit::Bytes, |p, q| Ok(blocks(p, q)?.end_bytes)),
    metric(&["allocations", "blocks"], Unit::Count, |p, q| Ok(blocks(p, q)?.blocks)),
    metric(&["allocated_bytes", "bytes"], Unit::Bytes, |p, q| Ok(blocks(p, q)?.bytes)),
    metric(&["temporary_blocks"], Unit::Count, |p, q| Ok(blocks(p, q)?.temporary_blocks)),
    metric(&["accesses"], Unit::Count, |p, q| counted(p, q, Tally::accesses)),
    modelled(&["l1_misses"], |p, q| counted(p, q, |tally| tally.l1_misses)),
    modelled(&["ll_misses"], |p, q| counted(p, q, |tally| tally.ll_misses)),
    modelled(&["transfers"], |p, q| counted(p, q, |tally| tally.transfers)),
    metric(&["false_sharing_lines"], Unit::Count, falsely_shared),
    metric(&["lock_wait", "lock_wait_ns"], Unit::Nanoseconds, lock_wait),
];

fn blocks(profile: &Profile, query: &Query) -> Result<heap::Blocks, Error> {
    let heap = heap::view(profile, query)?;
    let totals = heap.totals.ok_or_else(Error::no_allocator)?;
    Ok(heap.selected.unwrap_or(totals))
}

fn falsely_shared(profile: &Profile, query: &Query) -> Result<u64, Error> {
    let lines = sharing::view(profile, query)?.lines;
    Ok(total(lines.iter().filter(|line| line.kind == sharing::Kind::False).map(|line| line.instances)))
}

fn lock_wait(profile: &Profile, query: &Query) -> Result<u64, Error> {
    let view = locks::view(profile, query)?;
    if profile.processes.iter().all(|process| process.locks.is_none()) {
        return Err(Error::other("this recording has nothing on locks", "record again"));
    }
    match &query.type_name {
        Some(name) if view.locks.is_empty() => {
            Err(Error::other(format!("no lock lies in a type named `{name}`"), "`memops report locks` lists the locks"))
        }
        _ => Ok(view.wait_ns),
    }
}

fn counted(profile: &Profile, query: &Query, key: TallyKey) -> Result<u64, Error> {
    require_mode(profile, "every access", &[Mode::Exact])?;
    let counts = coverage::all_counts(profile);
    let all = key(&Measured::of(profile).tally(counts)).ok_or_else(|| Error::no_cache_model("misses or transfers"))?;
    let Some(name) = &query.type_name else { return Ok(all) };
    Ok(total(
        types::summed_counts(profile, &lookup::find_types(profile, name)?)
            .iter()
            .filter_map(|layout| key(&layout.tally)),
    ))
}
