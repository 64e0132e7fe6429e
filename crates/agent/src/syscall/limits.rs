//! The limits on address space and on data, which the program sets for itself alone: the agent's share comes on top.
//!
//! The kernel's soft limit follows the agent's mappings. That needs room under the hard limit, which can never be
//! raised again, so the kernel gets [`LIFT`] more than the program asks for. A later `exec`'s agent takes it off again.

use super::Call;
use crate::thread::Thread;
use crate::{memory, os, segment};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

const UNLIMITED: u64 = u64::MAX;
const LIFT: u64 = 1 << 62;
/// A limit from here up limits nothing.
const BOUNDLESS: u64 = 1 << 57;

struct Limit {
    resource: u32,
    /// As the program knows them.
    soft: AtomicU64,
    hard: AtomicU64,
}

static LIMITS: [Limit; 2] = [Limit::new(os::RLIMIT_AS), Limit::new(os::RLIMIT_DATA)];

impl Limit {
    const fn new(resource: u32) -> Self {
        Self { resource, soft: AtomicU64::new(UNLIMITED), hard: AtomicU64::new(UNLIMITED) }
    }

    fn applies(&self) -> bool {
        self.soft.load(Relaxed) != UNLIMITED
    }

    fn visible(&self) -> [u64; 2] {
        if self.applies() {
            return [self.soft.load(Relaxed), self.hard.load(Relaxed)];
        }
        let [soft, hard] = os::limit(self.resource);
        [soft, if (LIFT..LIFT + BOUNDLESS).contains(&hard) { hard - LIFT } else { hard }]
    }

    fn remember(&self, [soft, hard]: [u64; 2]) {
        self.hard.store(hard, Relaxed);
        self.soft.store(soft, Relaxed);
    }

    fn set_real(&self, limits: [u64; 2]) -> i64 {
        // SAFETY: the kernel only reads the limits.
        unsafe { os::call(os::__NR_prlimit64, [0, self.resource.into(), limits.as_ptr() as u64]) }
    }

    /// Returns the soft limit before.
    fn set_real_soft(&self, soft: u64) -> u64 {
        let [before, hard] = os::limit(self.resource);
        self.set_real([soft.min(hard), hard]);
        before
    }

    fn with_agent(&self, soft: u64) -> u64 {
        let shared = if self.resource == os::RLIMIT_AS { segment::config().segment_bytes } else { 0 };
        soft.saturating_add(memory::mapped_bytes() + shared)
    }

    fn set(&self, thread: &Thread, [soft, hard]: [u64; 2]) -> i64 {
        if soft > hard {
            return os::error(os::EINVAL);
        }
        let real_hard = match os::limit(self.resource)[1] {
            LIFT.. if hard < BOUNDLESS => hard + LIFT,
            LIFT.. => hard,
            scarce => scarce.max(hard),
        };
        // A `vfork` child has limits of its own but its parent's memory, and sets them for the `exec` that follows.
        if thread.guest {
            return self.set_real([soft, real_hard]);
        }
        let result = self.set_real([self.with_agent(soft).min(real_hard), real_hard]);
        if result == 0 {
            self.remember([soft, hard]);
        }
        result
    }
}

fn applying() -> impl Iterator<Item = &'static Limit> {
    LIMITS.iter().filter(|limit| limit.applies())
}

/// Takes the limits that the process starts with as the program's.
pub fn start() {
    LIMITS.iter().for_each(|limit| limit.remember(limit.visible()));
    follow_agent();
}

/// Leaves the program what it asked for, after the agent's share has changed.
pub fn follow_agent() {
    applying().for_each(|limit| _ = limit.set_real_soft(limit.with_agent(limit.soft.load(Relaxed))));
}

/// Runs `map` with all the room that the hard limits allow.
pub fn lifted<T>(map: impl FnOnce() -> T) -> T {
    let before = LIMITS.each_ref().map(|limit| limit.set_real_soft(UNLIMITED));
    let result = map();
    LIMITS.iter().zip(before).for_each(|(limit, soft)| _ = limit.set_real_soft(soft));
    follow_agent();
    result
}

/// Runs an `exec` under the limits that the new program is to have.
pub(super) fn during_exec(execute: impl FnOnce() -> i64) -> i64 {
    applying().for_each(|limit| _ = limit.set_real_soft(limit.soft.load(Relaxed)));
    let result = execute();
    follow_agent();
    result
}

pub(super) fn exchange(thread: &Thread, call: Call) -> i64 {
    let (pid, resource, new, old) = match (call.number, call.arguments) {
        (os::__NR_getrlimit, [resource, old, ..]) => (0, resource, 0, old),
        (os::__NR_setrlimit, [resource, new, ..]) => (0, resource, new, 0),
        (_, [pid, resource, new, old, ..]) => (pid as u32, resource, new, old),
    };
    let limit = LIMITS.iter().find(|limit| limit.resource == resource as u32);
    let Some(limit) = limit.filter(|_| pid == 0 || pid == os::pid()) else { return call.make() };
    let before = limit.visible();
    let result = if new == 0 { 0 } else { os::read(new).map_or(os::error(os::EFAULT), |new| limit.set(thread, new)) };
    if result == 0 && old != 0 && os::write(old, &before).is_none() { os::error(os::EFAULT) } else { result }
}
