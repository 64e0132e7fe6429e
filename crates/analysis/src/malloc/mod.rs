//! The allocator's own events, and why memory stays resident.

mod advice;
mod events;
mod findings;
mod ledger;

use crate::merge::{Ids, fold::fold};
use crate::words::total;
use crate::{Error, Query, require_mode};
pub use events::{Cause, Firing, by_origin, describe};
pub use findings::findings;
pub use ledger::{Arena, Ledger, Pin};
use memops_profile::locks::Kind;
use memops_profile::malloc::{self as model, Allocator, EventTotal, Malloc};
use memops_profile::{Mode, Process, Profile};
use serde::Serialize;
use std::collections::BTreeMap;

const MOST_FIRINGS: usize = 10_000;

#[derive(Serialize)]
pub struct View<'a> {
    /// `probes` or `inferred`.
    pub source: &'static str,
    pub allocator: Allocator,
    /// How often each of glibc's probes fired, in all processes.
    pub events: BTreeMap<&'a str, u64>,
    /// The same for `malloc_trim`, and for the system calls that no probe describes.
    pub calls: BTreeMap<&'a str, u64>,
    pub firings: Vec<Firing<'a>>,
    /// Some events are counted and not in `firings`.
    pub thinned: bool,
    /// Events and calls by stack, those that moved most memory first.
    pub causes: Vec<Cause<'a>>,
    /// From `memory_arena_reuse_wait` to `memory_arena_reuse`. `None` without probes.
    pub arena_reuse_wait_ns: Option<u64>,
    /// Futex waits on the locks of arenas.
    pub arena_lock_waits: u64,
    pub arena_lock_wait_ns: u64,
    /// The process that the rest describes: of `processes`, the one that ended with most resident.
    pub pid: u32,
    pub processes: u64,
    pub live_bytes: Option<u64>,
    pub resident_bytes: Option<u64>,
    pub ledger: Option<Ledger>,
    pub pinned_by: Option<Vec<Pin<'a>>>,
    /// `None` unless the allocator is glibc's.
    pub arenas: Option<Vec<Arena<'a>>>,
    /// The calls and tunables that would help.
    pub advice: Vec<String>,
}

fn recorded(profile: &Profile) -> impl Iterator<Item = (&Process, &Malloc)> {
    profile.processes.iter().filter_map(|process| Some((process, process.malloc.as_ref()?)))
}

fn resident(malloc: &Malloc) -> Option<u64> {
    malloc.ledger.as_ref().map(model::Ledger::resident)
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<View<'a>, Error> {
    require_mode(profile, "the allocator's events", &[Mode::Exact, Mode::Light])?;
    let (process, largest) = recorded(profile)
        .max_by_key(|(_, malloc)| resident(malloc))
        .ok_or_else(|| Error::other("this recording has nothing on the allocator", "record again"))?;
    let mut causes = events::causes(profile, query);
    let (mut events, mut calls) = (BTreeMap::new(), BTreeMap::new());
    for cause in &causes {
        let count = if cause.is_probe() { &mut events } else { &mut calls }.entry(cause.name).or_default();
        *count = total([*count, cause.events]);
    }
    let mut firings = events::firings(profile);
    firings.truncate(MOST_FIRINGS);
    let (ledger, mut pinned_by) = (largest.ledger.map(Ledger::new), ledger::pins(profile, largest, query));
    let locks = profile.processes.iter().flat_map(|process| &process.locks).flat_map(|locks| &locks.locks);
    let arena_locks = locks.map(|lock| &lock.usage).filter(|usage| usage.kind == Kind::Arena);
    let arena_lock_wait_ns = total(arena_locks.clone().map(|usage| usage.wait.total_ns()));
    let mut advice = advice::all(largest, &causes, pinned_by.as_deref().unwrap_or_default());
    advice.extend(advice::on_waits(largest, arena_lock_wait_ns, profile.run.duration_ns));
    let waited = total(causes.iter().map(|cause| cause.wait_ns));
    causes.retain(|cause| query.lets_stack_through(cause.stack));
    pinned_by.iter_mut().for_each(|pins| pins.retain(|pin| query.lets_stack_through(pin.stack)));
    Ok(View {
        source: if largest.probes { "probes" } else { "inferred" },
        allocator: largest.allocator,
        thinned: (firings.len() as u64) < total(events.values().copied()),
        events,
        calls,
        firings,
        causes,
        arena_reuse_wait_ns: largest.probes.then_some(waited),
        arena_lock_waits: total(arena_locks.map(|usage| usage.futex_waits)),
        arena_lock_wait_ns,
        pid: process.identity.pid,
        processes: recorded(profile).count() as u64,
        live_bytes: largest.ledger.and_then(|ledger| ledger.requested),
        resident_bytes: resident(largest),
        ledger,
        pinned_by,
        arenas: (largest.allocator == Allocator::Glibc).then(|| largest.arenas.iter().map(Arena::new).collect()),
        advice,
    })
}

/// Events add up. Memory is that of the largest process, as it is in the view.
pub(crate) fn merge(sum: &mut Malloc, mut more: Malloc, ids: &Ids) {
    let mut totals = std::mem::take(&mut sum.totals);
    let is_first = sum.allocator == Allocator::Unknown && sum.ledger.is_none();
    totals.extend(more.totals.drain(..).map(|entry| EventTotal { stack: ids.stack(entry.stack), ..entry }));
    fold(&mut totals, |entry| (entry.name.clone(), entry.stack), |sum, more| sum.absorb(&more));
    if is_first || resident(&more) > resident(sum) {
        more.firings.iter_mut().for_each(|firing| firing.stack = ids.stack(firing.stack));
        for pin in &mut more.pinned_by {
            (pin.stack, pin.ty) = (ids.stack(pin.stack), ids.optional_type(pin.ty));
        }
        *sum = more;
    }
    sum.totals = totals;
}
