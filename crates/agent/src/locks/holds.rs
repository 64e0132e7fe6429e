//! Taking locks and giving them up.
//!
//! Reading the clock twice would be most of the cost of a lock in a tight loop. So where one stack takes one lock more
//! than about a million times a second and nobody waits, only some holds are timed, and each stands for those before it.

use super::sums::{self, Target};
use super::{State, waits};
use crate::{Map, arch, new_map};
use memops_wire::locks::{Held, Kind, LockCounts, MOST_HELD, Measure, Sight};

/// Acquisitions that are closer together than this many ticks are a tight loop.
const TIGHT: u64 = 64;
const ALWAYS_TIMED: u64 = 1000;
/// A run of untimed holds is from this long to twice as long, so that no period of the program's can hide.
const SHORTEST_RUN: u64 = 32;
const HOLDS: [Measure; 2] = [Measure::Held, Measure::HeldFor];

/// By cell, and by stack and kind.
pub struct Takings(Map<(u64, u64), Taking>);

/// One stack's acquisitions of one subject.
struct Taking {
    counts: &'static mut LockCounts,
    /// The holds in the present untimed run: those so far, and all.
    untimed: u32,
    run: u32,
    last_timed: u64,
}

impl Takings {
    pub fn new() -> Self {
        Self(new_map())
    }
}

impl Taking {
    fn time(&mut self, held: &mut Held) {
        let now = arch::ticks();
        let pace = now.saturating_sub(self.last_timed) / u64::from(self.untimed + 1);
        (held.since, held.untimed, held.pace) = (now, self.untimed, pace.try_into().unwrap_or(u32::MAX));
        let is_tight = pace < TIGHT && self.counts.events > ALWAYS_TIMED;
        self.run = if is_tight { (SHORTEST_RUN + now % SHORTEST_RUN) as u32 } else { 0 };
        (self.untimed, self.last_timed) = (0, now);
    }
}

fn key(cell: u64, kind: Kind, stack: u32) -> (u64, u64) {
    (cell, (kind as u64) << 32 | u64::from(stack))
}

impl State {
    /// Returns whether this stack has never taken the lock before.
    #[inline]
    pub fn acquire(&mut self, address: u64, kind: Kind, stack: u32, tid: u32, contended: bool) -> bool {
        let taking = match self.takings.0.get_mut(&key(sums::cell(address, kind), kind, stack)) {
            Some(taking) => taking,
            None => {
                let subject = self.sums.target(address, kind, Sight::EveryCall, stack).subject;
                let key = key(subject.cell, kind, stack);
                match self.takings.0.get_mut(&key) {
                    Some(taking) => taking,
                    None => {
                        let Some(counts) = sums::new_record(subject, Measure::Acquired, stack) else { return false };
                        self.takings.0.entry(key).or_insert(Taking { counts, untimed: 0, run: 0, last_timed: 0 })
                    }
                }
            }
        };
        taking.counts.events += 1;
        let (subject, is_first, shown) = (taking.counts.subject, taking.counts.events == 1, &mut *self.shown);
        if contended {
            self.sums.count(subject, Measure::Contended, 0);
        }
        if !matches!(kind, Kind::Mutex | Kind::RwLock) {
            return is_first;
        }
        let mut len = (shown.len as usize).min(MOST_HELD);
        if let Some(outer) = shown.held[..len].iter_mut().find(|held| held.address == address) {
            outer.depth += 1;
            return is_first;
        }
        if len == MOST_HELD {
            // The oldest is the likeliest to have been given up by another thread.
            shown.held.copy_within(1.., 0);
            len -= 1;
        }
        let held = &mut shown.held[len];
        *held = Held { subject, address, stack, ..Held::default() };
        if taking.untimed < taking.run && !waits::may_be_awaited(address) {
            taking.untimed += 1;
        } else {
            taking.time(held);
        }
        (shown.tid, shown.len) = (tid, len as u32 + 1);
        is_first
    }

    #[inline]
    pub fn release(&mut self, address: u64) {
        self.released = None;
        let len = (self.shown.len as usize).min(MOST_HELD);
        let Some(index) = self.shown.held[..len].iter().rposition(|held| held.address == address) else { return };
        let held = &mut self.shown.held[index];
        if held.depth > 0 {
            held.depth -= 1;
            return;
        }
        if held.since != 0 || waits::may_be_awaited(address) {
            self.end_hold(self.shown.held[index]);
        }
        if index + 1 < len {
            self.shown.held.copy_within(index + 1..len, index);
        }
        self.shown.len = len as u32 - 1;
    }

    #[inline(never)]
    fn end_hold(&mut self, held: Held) {
        let (now, Held { subject, address, since, stack, .. }) = (arch::ticks(), held);
        let (mut blocked, mut longest) = (false, 0);
        for waiting_since in waits::waiters_for(address) {
            let ticks = now.saturating_sub(waiting_since.max(since));
            self.sums.add(subject, Measure::Blocked, stack, 1, ticks);
            (blocked, longest) = (true, longest.max(ticks));
        }
        if since == 0 {
            // The hold lasted at least as long as anyone waited, which the estimate for a tight loop would miss.
            if longest > TIGHT {
                self.sums.add_timed(subject, HOLDS, stack, 1, longest);
            }
            return;
        }
        let ticks = now.saturating_sub(since);
        self.sums.add_timed(subject, HOLDS, stack, 1, ticks);
        if held.untimed > 0 {
            self.sums.add_timed(subject, HOLDS, stack, held.untimed.into(), ticks.min(held.pace.into()));
            self.sums.add(subject, Measure::Untimed, 0, held.untimed.into(), 0);
        }
        self.released = (!blocked).then_some((Target { subject, address, stack }, ticks));
    }
}
