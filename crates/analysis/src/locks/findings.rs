//! Deadlocks, and the contention that is worth a reader's time.

use super::{Lock, OpenWait, Share, view};
use crate::findings::{Finding, FindingKind};
use crate::{Query, names, words};
use memops_profile::Profile;
use memops_profile::locks::Kind;

const LEAST_WAIT_NS: u64 = 1_000_000;
/// Of the length of the run.
const LEAST_SHARE: f64 = 0.01;
const NAME_WIDTH: usize = 48;
/// Below this mean hold, it is the number of acquisitions that hurts, or a holder that lost its processor.
const BRIEF_HOLD_NS: u64 = 10_000;

pub fn findings<'a>(profile: &'a Profile, _: &Query) -> Vec<Finding<'a>> {
    let Ok(view) = view(profile, &Query::default()) else { return Vec::new() };
    let least = LEAST_WAIT_NS.max((profile.run.duration_ns as f64 * LEAST_SHARE) as u64);
    let is_deadlocked = |lock: &Lock| view.deadlocks.iter().flatten().any(|wait| wait.lock == lock.name);
    let costly = view.locks.iter().filter(|lock| lock.wait_ns >= least && is_contention(lock) && !is_deadlocked(lock));
    let deadlocks = view.deadlocks.iter().map(|cycle| deadlock(cycle));
    deadlocks.chain(costly.map(|lock| contention(lock, view.inflated))).collect()
}

/// A bare futex may just as well be where a thread pool sleeps, unless the program calls it a lock.
fn is_contention(lock: &Lock) -> bool {
    const NEAREST_FRAMES: usize = 3;
    let says_lock = |name: &str| {
        let name = name.to_lowercase().replace("block", "").replace("clock", "");
        name.contains("lock") || name.contains("mutex")
    };
    let mut frames = lock.waiters.iter().take(1).flat_map(|waiter| waiter.stack.frames().take(NEAREST_FRAMES));
    !lock.idle && (lock.kind != Kind::Futex || says_lock(lock.name) || frames.any(|at| says_lock(&at.function())))
}

fn contention<'a>(lock: &Lock<'a>, inflated: bool) -> Finding<'a> {
    let first = |shares: &[Share<'a>]| shares.first().and_then(|share| share.stack.source());
    let (waiter, holder) = (first(&lock.waiters), first(&lock.holders));
    let mut text = format!("{} cost {}", names::shorten(lock.name, NAME_WIDTH), words::duration(lock.wait_ns));
    text.extend(inflated.then_some(" (inflated by exact mode)"));
    text.extend(waiter.map(|waiter| match holder {
        Some(holder) => format!(": {} waits behind {holder}", waiter.short_function(NAME_WIDTH)),
        None => format!(": {waiter} waits"),
    }));
    let holds = lock.holds.iter().find(|hold| lock.holders.first().is_some_and(|top| top.stack.id == hold.stack.id));
    let fix = match (lock.kind, holds.and_then(|hold| hold.hold_ns.checked_div(hold.holds))) {
        (Kind::Arena, _) => "Allocate less often, free in the thread that allocated, or raise MALLOC_ARENA_MAX".into(),
        (_, Some(..BRIEF_HOLD_NS)) => "Its holds are brief: take it less often, or split it into several".into(),
        (_, Some(mean)) => format!("Move work out of that hold, which lasts {} on average", words::duration(mean)),
        (_, None) => "Hold it for less time, or split it into several".into(),
    };
    Finding {
        kind: FindingKind::LockContention,
        subject: lock.name.to_owned(),
        text,
        source: holder.or(waiter),
        fix,
        more: vec!["locks".into()],
        cost_ns: lock.wait_ns,
    }
}

fn deadlock<'a>(cycle: &[OpenWait<'a>]) -> Finding<'a> {
    let step = |wait: &OpenWait| {
        let who = wait.stack.source().map_or(format!("thread {}", wait.tid), |at| at.to_string());
        format!("{who} waits for {}", names::shorten(wait.lock, NAME_WIDTH))
    };
    let steps = cycle.iter().map(step).collect::<Vec<_>>().join(", ");
    let (text, fix) = match cycle {
        [_] => (format!("Deadlock: {steps}, which its own thread holds"), "Release it first, or make it recursive"),
        _ => (format!("Deadlock: {steps}"), "Take these locks in one order everywhere"),
    };
    Finding {
        kind: FindingKind::LockContention,
        subject: cycle.iter().find(|wait| !wait.idle).unwrap_or(&cycle[0]).lock.to_owned(),
        text,
        source: cycle[0].stack.source(),
        fix: fix.into(),
        more: vec!["locks".into()],
        cost_ns: words::total(cycle.iter().map(|wait| wait.wait_ns)),
    }
}
