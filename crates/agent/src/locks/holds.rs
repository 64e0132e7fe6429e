//! Taking locks and giving them up.
//!
//! Where one stack takes one lock every microsecond or two and nobody waits, only some holds are timed, and each stands
//! for those before it. Translated code counts the others by itself.

use super::repeats::Repeat;
use super::sums::{self, Target};
use super::{State, waits};
use crate::{Map, arch, new_map, os};
use memops_wire::locks::{Held, Kind, LockCounts, MOST_HELD, Measure, Sight};

/// Acquisitions that are closer together than this many ticks are a tight loop.
const TIGHT: u64 = 128;
const ALWAYS_TIMED: u64 = 1000;
/// A run of untimed holds is from this long to twice as long, so that no period of the program's can hide.
const SHORTEST_RUN: u64 = 64;
/// Where glibc's `pthread_mutex_t` keeps its kind, and the bits for robust and priority mutexes, whose locking can fail.
const KIND_OFFSET: u64 = 16;
const FALLIBLE_KINDS: u32 = 0x70;
const HOLDS: [Measure; 2] = [Measure::Held, Measure::HeldFor];

/// By cell, and by stack and kind.
pub struct Takings(Map<(u64, u64), Taking>);

/// One stack's acquisitions of one subject.
struct Taking {
    counts: &'static mut LockCounts,
    /// The number of acquisitions at the latest timed hold, and up to which none is timed.
    timed: u64,
    until: u64,
    last_timed: u64,
    is_fallible: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// The call has yet to be made.
    Expected,
    Immediate,
    Contended,
}

/// What came of counting an acquisition.
pub struct Acquired {
    /// The stack has never taken the lock before.
    pub is_first: bool,
    /// It is in a tight loop, so translated code may count the next ones.
    pub repeat: Option<Repeat>,
}

impl Takings {
    pub fn new() -> Self {
        Self(new_map())
    }
}

impl Taking {
    #[cold]
    fn new(counts: &'static mut LockCounts, address: u64, kind: Kind) -> Self {
        let has_fallible_kind = || os::read::<u32>(address + KIND_OFFSET).is_none_or(|bits| bits & FALLIBLE_KINDS != 0);
        Self { counts, timed: 0, until: 0, last_timed: 0, is_fallible: kind == Kind::Mutex && has_fallible_kind() }
    }

    fn time(&mut self, held: &mut Held) {
        let (now, events) = (arch::ticks(), self.counts.events);
        let untimed = events.saturating_sub(self.timed + 1) as u32;
        let pace = u32::try_from(now.saturating_sub(self.last_timed)).unwrap_or(u32::MAX) / untimed.saturating_add(1);
        (held.since, held.untimed, held.pace) = (now, untimed, pace);
        let is_tight = u64::from(pace) < TIGHT && events > ALWAYS_TIMED;
        self.until = events + if is_tight { SHORTEST_RUN + now % SHORTEST_RUN } else { 0 };
        (self.timed, self.last_timed) = (events, now);
    }
}

fn key(cell: u64, kind: Kind, stack: u32) -> (u64, u64) {
    (cell, (kind as u64) << 32 | u64::from(stack))
}

impl State {
    /// Counts an acquisition. Before the call, it declines with `None` where the call might fail.
    #[inline]
    pub fn acquire(&mut self, address: u64, kind: Kind, stack: u32, outcome: Outcome) -> Option<Acquired> {
        self.adopt(address);
        let outer = self.position(address);
        let taking = match self.takings.0.get_mut(&key(sums::cell(address, kind), kind, stack)) {
            Some(taking) => taking,
            None => {
                let subject = self.sums.target(address, kind, Sight::EveryCall, stack).subject;
                let key = key(subject.cell, kind, stack);
                match self.takings.0.get_mut(&key) {
                    Some(taking) => taking,
                    None if outcome == Outcome::Expected => return None,
                    None => {
                        let counts = sums::new_record(subject, Measure::Acquired, stack)?;
                        self.takings.0.entry(key).or_insert(Taking::new(counts, address, kind))
                    }
                }
            }
        };
        if outcome == Outcome::Expected && (taking.is_fallible || outer.is_some()) {
            return None;
        }
        taking.counts.events += 1;
        let (subject, events) = (taking.counts.subject, taking.counts.events);
        let mut acquired = Acquired { is_first: events == 1, repeat: None };
        if outcome == Outcome::Contended {
            self.sums.count(subject, Measure::Contended, 0);
        }
        if let Some(outer) = outer {
            self.shown.held[outer].depth += 1;
            taking.timed += 1;
        } else if matches!(kind, Kind::Mutex | Kind::RwLock) {
            let mut held = Held { subject, address, stack, ..Held::default() };
            if events > taking.until || waits::may_be_awaited(address) {
                taking.time(&mut held);
            } else if outcome == Outcome::Expected && events == taking.timed + 1 {
                // This comes after the timed hold, which it would lengthen.
                acquired.repeat = Some(Repeat::new(Target { subject, address, stack }, taking.counts, taking.until));
            }
            self.push(held);
        }
        Some(acquired)
    }

    /// Takes back an acquisition that was counted before the call, now that the call has to wait.
    pub fn retract(&mut self, address: u64, kind: Kind) {
        self.adopt(address);
        let Some(index) = self.position(address) else { return };
        let held = self.shown.held[index];
        if let Some(taking) = self.takings.0.get_mut(&key(held.subject.cell, kind, held.stack)) {
            taking.counts.events -= 1;
            if held.since != 0 {
                taking.timed = taking.counts.events.saturating_sub(held.untimed.into());
            }
            taking.until = 0;
        }
        self.remove(index);
    }

    #[inline]
    fn len(&self) -> usize {
        (self.shown.len as usize).min(MOST_HELD)
    }

    #[inline]
    fn position(&self, address: u64) -> Option<usize> {
        self.shown.held[..self.len()].iter().rposition(|held| held.address == address)
    }

    #[inline]
    pub fn push(&mut self, held: Held) {
        if self.len() == MOST_HELD {
            // The oldest is the likeliest to have been given up by another thread.
            self.remove(0);
        }
        let len = self.len();
        self.shown.held[len] = held;
        self.shown.len = len as u32 + 1;
    }

    #[inline]
    fn remove(&mut self, index: usize) {
        let len = self.len();
        if index + 1 < len {
            self.shown.held.copy_within(index + 1..len, index);
        }
        self.shown.len = len as u32 - 1;
    }

    #[inline]
    pub fn release(&mut self, address: u64) {
        self.released = None;
        self.adopt(address);
        let Some(index) = self.position(address) else { return };
        let held = &mut self.shown.held[index];
        if held.depth > 0 {
            held.depth -= 1;
            return;
        }
        if held.since != 0 || waits::may_be_awaited(address) {
            self.end_hold(self.shown.held[index]);
        }
        self.remove(index);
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
