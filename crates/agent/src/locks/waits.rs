//! A thread's wait for one lock, which may take several futex calls.

use super::State;
use super::sums::Target;
use crate::arch;
use alloc::boxed::Box;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use memops_wire::locks::{Kind, Measure, Waiting};

/// How many threads wait for the addresses with each hash. It spares an uncontended unlock the search for waiters.
static AWAITED: [AtomicU32; 512] = [const { AtomicU32::new(0) }; 512];
static WAITERS: AtomicPtr<Waiter> = AtomicPtr::new(null_mut());

#[derive(Default)]
pub struct Waiter {
    /// The lock that the thread waits for a holder to give up, or zero.
    address: AtomicU64,
    since: AtomicU64,
    next: AtomicPtr<Waiter>,
}

#[derive(Default)]
pub struct Progress {
    /// The stack pointer to which the waiting call returns.
    caller_sp: u64,
    /// When the thread was last seen to be waiting.
    pub seen: u64,
}

impl Waiter {
    pub fn enlist() -> &'static Self {
        let waiter: &'static Self = Box::leak(Box::default());
        let _ = WAITERS.fetch_update(Release, Acquire, |first| {
            waiter.next.store(first, Relaxed);
            Some(core::ptr::from_ref(waiter).cast_mut())
        });
        waiter
    }
}

pub fn forget() {
    if !WAITERS.swap(null_mut(), Relaxed).is_null() {
        AWAITED.iter().for_each(|count| count.store(0, Relaxed));
    }
}

pub fn awaited(address: u64) -> &'static AtomicU32 {
    &AWAITED[arch::hash(address) as usize % AWAITED.len()]
}

#[inline]
pub fn may_be_awaited(address: u64) -> bool {
    awaited(address).load(Relaxed) != 0
}

/// Since when each thread has waited that waits for this lock.
pub fn waiters_for(address: u64) -> impl Iterator<Item = u64> {
    // SAFETY: the list holds only waiters, and they are never freed.
    let follow = |link: &AtomicPtr<Waiter>| unsafe { link.load(Acquire).as_ref() };
    let first = follow(&WAITERS).filter(|_| may_be_awaited(address));
    core::iter::successors(first, move |waiter: &&'static Waiter| follow(&waiter.next))
        .filter(move |waiter| waiter.address.load(Acquire) == address)
        .map(|waiter| waiter.since.load(Relaxed))
}

impl State {
    /// Starts a wait, unless this call is in the middle of it.
    pub fn begin_wait(&mut self, target: Target, caller_sp: u64, operation: u8, owner: u32) {
        let Target { subject, address, stack } = target;
        let waiting = &mut self.shown.waiting;
        if waiting.since != 0 && (waiting.address, waiting.stack, self.wait.caller_sp) == (address, stack, caller_sp) {
            (waiting.operation, waiting.owner) = (operation, owner);
            return;
        }
        self.abandon_wait();
        self.adopt_all();
        let since = arch::ticks();
        self.shown.waiting = Waiting { subject, address, since, stack, owner, operation };
        self.wait = Progress { caller_sp, seen: since };
        if matches!(Kind::from_number(subject.kind), Some(Kind::Mutex | Kind::RwLock)) && address != 0 {
            self.waiter.since.store(since, Relaxed);
            self.waiter.address.store(address, Release);
            awaited(address).fetch_add(1, Relaxed);
        }
    }

    /// Ends the wait of the call that returns to this stack pointer, and gives the address that it waited for.
    #[inline]
    pub fn finish_wait(&mut self, caller_sp: u64) -> Option<u64> {
        // A deeper call is a signal handler's, and the wait goes on.
        if self.shown.waiting.since == 0 || caller_sp < self.wait.caller_sp {
            return None;
        }
        let is_own = caller_sp == self.wait.caller_sp;
        if is_own {
            self.wait.seen = arch::ticks();
        }
        self.abandon_wait();
        is_own.then_some(self.shown.waiting.address)
    }

    /// Ends any wait, at the time when it was last seen.
    #[inline(never)]
    pub fn abandon_wait(&mut self) {
        let Waiting { subject, since, stack, .. } = self.shown.waiting;
        if since == 0 {
            return;
        }
        self.shown.waiting.since = 0;
        match self.waiter.address.swap(0, Release) {
            0 => {}
            address => _ = awaited(address).fetch_sub(1, Relaxed),
        }
        let ticks = self.wait.seen.saturating_sub(since);
        self.sums.add_timed(subject, [Measure::Waited, Measure::WaitedFor], stack, 1, ticks);
    }
}
