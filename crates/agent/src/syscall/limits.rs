//! The limit on address space, which the program sets for itself alone: the agent's share comes on top.

use super::Call;
use crate::{memory, os, segment};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Room for what the agent maps later.
const SLACK: u64 = 64 << 20;

/// The soft and hard limits that the program set, or zeros if it has set none.
static WANTED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

fn wanted() -> Option<[u64; 2]> {
    Some([WANTED[0].load(Relaxed), WANTED[1].load(Relaxed)]).filter(|limits| *limits != [0; 2])
}

fn set(limits: [u64; 2]) -> i64 {
    // SAFETY: the kernel only reads the limits.
    unsafe { os::call(os::__NR_prlimit64, [0, os::RLIMIT_AS.into(), limits.as_ptr() as u64]) }
}

/// Sets the soft limit that leaves the program what it asked for. The hard one waits for an `exec`, being final.
fn apply([soft, hard]: [u64; 2]) -> i64 {
    let own = memory::mapped_bytes() + segment::config().segment_bytes * 2 + SLACK;
    let hard = hard.max(os::limit(os::RLIMIT_AS)[1]);
    set([soft.saturating_add(own).min(hard), hard])
}

/// Runs an `exec` under the limits that the new program is to have.
pub fn during_exec(execute: impl FnOnce() -> i64) -> i64 {
    let Some(limits) = wanted() else { return execute() };
    set([limits[0], os::limit(os::RLIMIT_AS)[1]]);
    let result = execute();
    apply(limits);
    result
}

pub fn exchange(call: Call) -> i64 {
    let (pid, resource, new, old) = match (call.number, call.arguments) {
        (os::__NR_getrlimit, [resource, old, ..]) => (0, resource, 0, old),
        (os::__NR_setrlimit, [resource, new, ..]) => (0, resource, new, 0),
        (_, [pid, resource, new, old, ..]) => (pid as u32, resource, new, old),
    };
    if resource as u32 != os::RLIMIT_AS || (pid != 0 && pid != os::pid()) {
        return call.make();
    }
    let before = wanted().unwrap_or_else(|| os::limit(os::RLIMIT_AS));
    if new != 0 {
        let Some(limits) = os::read::<[u64; 2]>(new) else { return os::error(os::EFAULT) };
        let result = if limits[0] > limits[1] { os::error(os::EINVAL) } else { apply(limits) };
        if result != 0 {
            return result;
        }
        WANTED.iter().zip(limits).for_each(|(slot, limit)| slot.store(limit, Relaxed));
    }
    if old != 0 && os::write(old, &before).is_none() { os::error(os::EFAULT) } else { 0 }
}
