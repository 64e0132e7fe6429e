//! Who waited for which lock, and behind whom.

mod findings;
mod waits;

pub use findings::findings;
pub use waits::{OpenWait, Owner, Wait, Wakeup};

use crate::merge::Ids;
use crate::words::total;
use crate::{Error, Query, Stack, linker, require_mode};
use memops_profile::locks::{self as model, Durations, Kind, Locks, StackTime, Usage};
use memops_profile::{Mode, Profile};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct View<'a> {
    /// Contention first, and idle waits after.
    pub locks: Vec<Lock<'a>>,
    /// The waiting of all threads for locks that are not idle.
    pub wait_ns: u64,
    /// The mode slows the program down, and so lengthens holds and waits.
    pub inflated: bool,
    /// The longest futex waits, by their start.
    pub waits: Vec<Wait<'a>>,
    /// How many more there were.
    pub waits_left_out: u64,
    /// Who woke whom in `waits`, most often first.
    pub wakeups: Vec<Wakeup>,
    /// The waits that had not ended when the recording did, longest first.
    pub open_waits: Vec<OpenWait<'a>>,
    /// Cycles of open waits, in each of which the next thread is an owner.
    pub deadlocks: Vec<Vec<OpenWait<'a>>>,
}

#[derive(Serialize)]
pub struct Lock<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub idle: bool,
    pub acquisitions: Option<u64>,
    pub contended: Option<u64>,
    pub failed_trylocks: Option<u64>,
    pub timeouts: u64,
    pub futex_waits: u64,
    pub slept: u64,
    pub wait_ns: u64,
    pub runqueue_ns: Option<u64>,
    pub hold_ns: Option<u64>,
    /// How many holds have an estimated length.
    pub untimed_holds: u64,
    pub wait_percentiles: Option<Percentiles>,
    pub hold_percentiles: Option<Percentiles>,
    pub futex_ops: BTreeMap<String, u64>,
    pub futex_errors: BTreeMap<String, u64>,
    /// Each of these four has its longest first.
    pub waiters: Vec<Share<'a>>,
    /// Where they took the lock. For a lock whose holds cannot be seen, where they gave it up.
    pub holders: Vec<Share<'a>>,
    pub wakers: Vec<Share<'a>>,
    pub holds: Vec<Hold<'a>>,
    /// Only the dynamic linker took it and nobody waited, as happens in every program.
    #[serde(skip)]
    pub is_routine: bool,
}

/// One stack's part in a lock's waits.
#[derive(Clone, Copy, Serialize)]
pub struct Share<'a> {
    pub stack: Stack<'a>,
    pub waits: u64,
    pub wait_ns: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct Hold<'a> {
    pub stack: Stack<'a>,
    pub holds: u64,
    pub hold_ns: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct Percentiles {
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

impl Percentiles {
    fn of(durations: &Durations) -> Option<Self> {
        let at = |percent| durations.percentile(percent);
        Some(Self { p50_ns: at(50)?, p90_ns: at(90)?, p99_ns: at(99)?, max_ns: durations.longest_ns })
    }
}

impl<'a> Lock<'a> {
    fn new(profile: &'a Profile, name: &'a str, usage: Usage) -> Self {
        let wait_ns = usage.wait.total_ns();
        let ranked = |stacks: &[StackTime]| {
            let mut stacks = stacks.to_vec();
            stacks.sort_by_key(|time| Reverse(time.ns));
            stacks.into_iter().map(|time| (Stack::new(profile, time.stack), time.events, time.ns))
        };
        // A holder in another process is charged its whole hold, which may be more than anyone waited.
        let shares = |stacks| {
            ranked(stacks).map(|(stack, waits, ns)| Share { stack, waits, wait_ns: ns.min(wait_ns) }).collect()
        };
        let by_linker = |hold: &StackTime| linker::is_in_linker(profile, hold.stack);
        Self {
            name,
            is_routine: wait_ns == 0 && !usage.holds.is_empty() && usage.holds.iter().all(by_linker),
            kind: usage.kind,
            idle: usage.idle,
            acquisitions: usage.acquisitions,
            contended: usage.contended,
            failed_trylocks: usage.failed_trylocks,
            timeouts: usage.futex_errors.get("ETIMEDOUT").copied().unwrap_or(0),
            futex_waits: usage.futex_waits,
            slept: usage.slept,
            wait_ns,
            runqueue_ns: usage.runqueue_ns.or((usage.slept == 0).then_some(0)),
            hold_ns: usage.hold.as_ref().map(Durations::total_ns),
            untimed_holds: usage.untimed_holds,
            wait_percentiles: Percentiles::of(&usage.wait),
            hold_percentiles: usage.hold.as_ref().and_then(Percentiles::of),
            waiters: shares(&usage.waiters),
            holders: shares(if usage.hold.is_none() && !usage.idle { &usage.wakers } else { &usage.holders }),
            wakers: shares(&usage.wakers),
            holds: ranked(&usage.holds).map(|(stack, holds, hold_ns)| Hold { stack, holds, hold_ns }).collect(),
            futex_ops: usage.futex_ops,
            futex_errors: usage.futex_errors,
        }
    }

    fn is_wanted(&self, query: &Query) -> bool {
        let shares = self.waiters.iter().chain(&self.holders).map(|share| share.stack);
        let mut stacks = shares.chain(self.holds.iter().map(|hold| hold.stack));
        let owner = self.name.rsplit_once("::").map_or("", |(owner, _)| owner);
        let is_of = |ty: &String| owner.strip_suffix(ty).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
        query.type_name.as_ref().is_none_or(is_of)
            && query.filter.as_ref().is_none_or(|text| self.name.contains(text) || stacks.any(|at| at.mentions(text)))
    }
}

pub fn view<'a>(profile: &'a Profile, query: &Query) -> Result<View<'a>, Error> {
    require_mode(profile, "locks", &[Mode::Exact, Mode::Light])?;
    let (_, key) = query.sort_key::<fn(&Lock) -> Option<u64>>(&[
        ("wait", |lock| Some(lock.wait_ns)),
        ("hold", |lock| lock.hold_ns),
        ("acquisitions", |lock| lock.acquisitions),
        ("contended", |lock| lock.contended),
    ])?;
    let mut sums: BTreeMap<&str, Usage> = BTreeMap::new();
    for lock in profile.processes.iter().flat_map(|process| &process.locks).flat_map(|locks| &locks.locks) {
        sums.entry(&lock.name).or_insert_with(|| Usage::new(Kind::Futex)).add(&lock.usage, |stack| stack);
    }
    let mut locks: Vec<_> = sums.into_iter().map(|(name, usage)| Lock::new(profile, name, usage)).collect();
    locks.retain(|lock| lock.is_wanted(query));
    locks.sort_by_key(|lock| (lock.idle, Reverse((key(lock), lock.acquisitions))));
    let shown = locks.iter().map(|lock| (lock.name, lock.idle)).collect();
    let (waits, open_waits) = (waits::longest(profile, &shown), waits::open(profile, &shown));
    Ok(View {
        wait_ns: total(locks.iter().filter(|lock| !lock.idle).map(|lock| lock.wait_ns)),
        inflated: profile.run.mode == Mode::Exact,
        waits_left_out: total(locks.iter().map(|lock| lock.futex_waits)).saturating_sub(waits.len() as u64),
        wakeups: waits::wakeups(&waits),
        deadlocks: waits::cycles(&open_waits),
        locks,
        waits,
        open_waits,
    })
}

/// Single waits are left behind, since the threads and clocks of different runs have nothing in common.
pub(crate) fn merge(sum: &mut Locks, more: Locks, ids: &Ids) {
    for lock in more.locks {
        let index = sum.locks.binary_search_by(|known| known.name.cmp(&lock.name)).unwrap_or_else(|index| {
            sum.locks.insert(index, model::Lock { name: lock.name.clone(), usage: Usage::new(Kind::Futex) });
            index
        });
        sum.locks[index].usage.add(&lock.usage, |stack| ids.stack(stack));
    }
}
