//! Locks and waits.

use super::{Ids, Reader};
use crate::clock::Clock;
use crate::watcher::Watcher;
use memops_observed::CallId;
use memops_observed::locks::{Lock, Locks};
use memops_profile::locks::{Kind, OpenWait, Usage, Wait, add_stack, raise};
use memops_wire::locks::{self as wire, LockCounts, LockStack, Measure, Sight, Subject};
use memops_wire::{FOLDED_SHIFT, OFFSET_BITS, OVERFLOW_CLASS};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

const MOST_WAITS: usize = 5000;
/// By the numbers of [`wire::Kind`].
const KINDS: [Kind; 8] =
    [Kind::Mutex, Kind::Rwlock, Kind::Condvar, Kind::Semaphore, Kind::Barrier, Kind::Join, Kind::Arena, Kind::Futex];
const OPERATIONS: &str = "WAIT WAKE FD REQUEUE CMP_REQUEUE WAKE_OP LOCK_PI UNLOCK_PI TRYLOCK_PI WAIT_BITSET \
    WAKE_BITSET WAIT_REQUEUE_PI CMP_REQUEUE_PI LOCK_PI2 WAITV";

struct Collector<'a, 'b> {
    ids: &'a mut Ids<'b>,
    watcher: &'a Watcher,
    clock: Clock,
    locks: Locks,
    /// By cell, and by kind where there is no cell.
    indexes: FxHashMap<(u64, Option<Kind>), u32>,
}

pub fn collect(reader: &Reader, ids: &mut Ids, watcher: &Watcher) -> Option<Locks> {
    let clock = watcher.session.clock();
    let mut collector = Collector { ids, watcher, clock, locks: Locks::default(), indexes: FxHashMap::default() };
    reader.records(|tables| &tables.lock_counts).for_each(|counts| _ = collector.add(&counts));
    if reader.len(|tables| &tables.lock_counts) == reader.layout.lock_counts.capacity {
        watcher.session.missed(super::table_was_full(watcher, "locks", "some are not counted"));
    }
    let mut waits: Vec<_> = reader.records(|tables| &tables.lock_waits).collect();
    waits.sort_by_key(|wait| Reverse(wait.ticks));
    waits.iter().take(MOST_WAITS).for_each(|wait| _ = collector.add_wait(wait, true));
    let threads: Vec<_> = reader.records(|tables| &tables.lock_stacks).collect();
    threads.iter().for_each(|thread| _ = collector.add_open(thread, &threads));
    collector.locks.waits.sort_by_key(|wait| wait.start_ns);
    Some(collector.locks)
}

fn operation(number: u32) -> String {
    OPERATIONS.split_whitespace().nth(number as usize).unwrap_or("UNKNOWN").to_owned()
}

fn error(number: u32) -> String {
    const NAMES: [(u32, &str); 10] = [
        (1, "EPERM"),
        (3, "ESRCH"),
        (4, "EINTR"),
        (11, "EAGAIN"),
        (12, "ENOMEM"),
        (14, "EFAULT"),
        (22, "EINVAL"),
        (35, "EDEADLK"),
        (38, "ENOSYS"),
        (110, "ETIMEDOUT"),
    ];
    NAMES.iter().find(|name| name.0 == number).map_or_else(|| format!("errno {number}"), |name| name.1.to_owned())
}

fn held(thread: &LockStack) -> impl Iterator<Item = &wire::Held> {
    thread.held.iter().take(thread.len as usize)
}

impl Collector<'_, '_> {
    /// The index of a subject's lock. What the subject shows of it is no longer unknown.
    fn lock(&mut self, subject: Subject) -> Option<u32> {
        let (kind, sight) = (*KINDS.get(usize::from(subject.kind))?, Sight::from_number(subject.sight)?);
        let placeless = matches!(kind, Kind::Join | Kind::Arena);
        let locks = &mut self.locks.locks;
        let index = *self.indexes.entry((subject.cell, placeless.then_some(kind))).or_insert(locks.len() as u32);
        if index as usize == locks.len() {
            let has_address = subject.cell >> OFFSET_BITS < OVERFLOW_CLASS.into();
            let address = has_address.then_some(subject.cell % (1 << FOLDED_SHIFT));
            let location = address.map(|at| self.watcher.shared_files.location(at).unwrap_or(format!("{at:#x}")));
            let spot = if placeless { None } else { self.ids.spot(subject.cell).or_else(|| self.ids.spot(0)) };
            locks.push(Lock { spot, location, calls: Vec::new(), usage: Usage::new(kind) });
        }
        let usage = &mut locks[index as usize].usage;
        if usage.kind == Kind::Futex {
            (usage.kind, usage.idle) = (kind, kind.is_idle());
        }
        if sight != Sight::FutexOnly {
            usage.contended.get_or_insert(0);
        }
        if sight == Sight::EveryCall {
            usage.acquisitions.get_or_insert(0);
            usage.failed_trylocks.get_or_insert(0);
            if !kind.is_idle() {
                usage.hold.get_or_insert_default();
            }
        }
        Some(index)
    }

    fn add(&mut self, counts: &LockCounts) -> Option<()> {
        let (measure, LockCounts { detail, events, .. }) = (Measure::from_number(counts.measure)?, *counts);
        let index = self.lock(counts.subject)?;
        let Lock { usage, calls, .. } = &mut self.locks.locks[index as usize];
        let [ns, longest_ns] = [counts.ticks, counts.longest].map(|ticks| self.clock.span_ns(ticks));
        let mut by_stack = |sums| add_stack(sums, self.ids.stack(detail), events, ns);
        match measure {
            _ if events == 0 && ns == 0 => {}
            Measure::Acquired => raise(usage.acquisitions.as_mut()?, events),
            Measure::Contended => raise(usage.contended.as_mut()?, events),
            Measure::FailedTry => raise(usage.failed_trylocks.as_mut()?, events),
            Measure::Held => by_stack(&mut usage.holds),
            Measure::HeldFor => usage.hold.as_mut()?.add_group(events, ns, longest_ns),
            Measure::Untimed => raise(&mut usage.untimed_holds, events),
            Measure::Waited => by_stack(&mut usage.waiters),
            Measure::WaitedFor => usage.wait.add_group(events, ns, longest_ns),
            Measure::Blocked => by_stack(&mut usage.holders),
            Measure::Woken => by_stack(&mut usage.wakers),
            Measure::Runnable => raise(usage.runqueue_ns.get_or_insert(0), ns),
            Measure::Operation => raise(usage.futex_ops.entry(operation(detail)).or_default(), events),
            Measure::Error => raise(usage.futex_errors.entry(error(detail)).or_default(), events),
            Measure::FutexWait => raise(&mut usage.futex_waits, events),
            Measure::Slept => raise(&mut usage.slept, events),
        }
        if matches!(measure, Measure::Acquired | Measure::Waited) && counts.subject.sight != Sight::FutexOnly as u8 {
            calls.extend(self.ids.stack(detail));
        }
        Some(())
    }

    fn add_wait(&mut self, wait: &wire::LockWait, returned: bool) -> Option<()> {
        let (lock, end) = (self.lock(wait.subject)?, wait.start.saturating_add(wait.ticks));
        self.locks.waits.push(Wait {
            lock,
            tid: wait.tid,
            op: operation(wait.operation.into()),
            start_ns: self.clock.time_ns(wait.start),
            wait_ns: self.clock.span_ns(wait.ticks),
            slept: wait.slept != 0,
            result: returned.then_some(wait.result.into()),
            woken_by: (wait.waker != 0).then_some(wait.waker),
            runqueue_ns: (wait.woken != 0).then(|| self.clock.span_ns(end.saturating_sub(wait.woken))),
            stack: self.ids.stack(wait.stack),
        });
        Some(())
    }

    /// Counts what a thread is in the middle of as if it ended now.
    fn add_open(&mut self, thread: &LockStack, threads: &[LockStack]) -> Option<()> {
        let now = self.clock.now;
        let mut add = |subject, measure: Measure, detail, since: u64| {
            let ticks = now.saturating_sub(since);
            self.add(&LockCounts { subject, measure: measure as u32, detail, events: 1, ticks, longest: ticks });
        };
        for hold in held(thread).filter(|hold| hold.since != 0) {
            add(hold.subject, Measure::Held, hold.stack, hold.since);
            add(hold.subject, Measure::HeldFor, 0, hold.since);
        }
        let wire::Waiting { subject, address, since, stack, owner, operation } = thread.waiting;
        if since == 0 {
            return None;
        }
        add(subject, Measure::Waited, stack, since);
        add(subject, Measure::WaitedFor, 0, since);
        let holds = threads.iter().flat_map(|thread| held(thread).map(|hold| (thread.tid, hold)));
        let holds: Vec<_> = holds.filter(|(_, hold)| hold.address == address).collect();
        holds.iter().for_each(|(_, hold)| add(hold.subject, Measure::Blocked, hold.stack, hold.since.max(since)));
        let (tid, ticks) = (thread.tid, now.saturating_sub(since));
        if operation != wire::SPINNING {
            add(subject, Measure::Slept, 0, since);
            let wait = wire::LockWait { subject, start: since, ticks, tid, stack, operation, ..Default::default() };
            self.add_wait(&wire::LockWait { slept: 1, ..wait }, false);
        }
        let mut owners: Vec<(u32, Option<CallId>)> =
            holds.iter().map(|(tid, hold)| (*tid, self.ids.stack(hold.stack))).collect();
        owners.extend((owners.is_empty() && owner != 0).then_some((owner, None)));
        let (lock, stack) = (self.lock(subject)?, self.ids.stack(stack));
        self.locks.open_waits.push(OpenWait { lock, tid, wait_ns: self.clock.span_ns(ticks), stack, owners });
        Some(())
    }
}
