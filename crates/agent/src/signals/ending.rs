//! The end of the process, by `exit` or by a fatal signal.
//!
//! Natively it is instant. Here the recorder first looks at the process as it is, which takes time. So one thread
//! claims the end, and the others stop at their next system call, before the world outside can see them go on.

use super::bit;
use crate::thread::{self, Public, Thread};
use crate::{os, recorder};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};
use memops_wire::Request;

/// The thread that ends the process, or zero.
static CLAIMANT: AtomicU32 = AtomicU32::new(0);
/// The signals that would end the process, for the handler, which can take no lock.
static FATAL: AtomicU64 = AtomicU64::new(0);
/// Tells the process from a `vfork` child, which shares this memory and not this fate.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// After an `exec` or a fork.
pub fn start() {
    CLAIMANT.store(0, Relaxed);
    PROCESS.store(os::pid(), Relaxed);
}

pub(super) fn set_fatal(signal: u32, fatal: bool) {
    if fatal {
        FATAL.fetch_or(bit(signal), Relaxed)
    } else {
        FATAL.fetch_and(!bit(signal), Relaxed)
    };
}

/// The first process of a namespace is spared every signal that it has no handler for, apart from its own faults.
pub(super) fn is_spared(is_fault: bool) -> bool {
    !is_fault && os::pid() == 1
}

/// Claims the end for a thread that has just been given a signal, if that is fatal.
pub(super) fn note(thread: &Public, signal: u32, is_fault: bool) {
    if FATAL.load(Relaxed) & bit(signal) != 0 && os::pid() == PROCESS.load(Relaxed) && !is_spared(is_fault) {
        claim(thread);
    }
}

fn claim(thread: &Public) {
    let _ = CLAIMANT.compare_exchange(0, thread.head.tid.load(Relaxed), SeqCst, SeqCst);
}

pub fn under_way() -> bool {
    CLAIMANT.load(Relaxed) != 0
}

pub(super) fn is_claimed_by(thread: &Thread) -> bool {
    !thread.guest && CLAIMANT.load(Relaxed) == thread.public().head.tid.load(Relaxed)
}

/// Never returns once another thread has claimed the end.
pub fn stand_aside(thread: &Thread) {
    if under_way() && !thread.guest && !is_claimed_by(thread) {
        os::swap_signal_mask(!0);
        loop {
            // SAFETY: it takes no arguments.
            unsafe { os::call(os::__NR_pause, []) };
        }
    }
}

/// Lets the recorder look at the process, which the caller then ends. `signal` is zero for an exit.
pub fn announce(thread: &mut Thread, status: u32, signal: u32) {
    if thread.guest {
        return;
    }
    claim(thread.public());
    stand_aside(thread);
    thread.heap.settle();
    recorder::ask(Request::Exit, [status.into(), signal.into()]);
}

/// Whether a fatal signal that this mask lets in has been sent, and no thread has taken it yet. All must be blocked.
pub fn is_imminent(mask: u64) -> bool {
    let mut pending = 0u64;
    // SAFETY: the pointer is valid.
    unsafe { os::call(os::__NR_rt_sigpending, [&raw mut pending as u64, 8]) };
    pending & !mask & FATAL.load(Relaxed) != 0
}

/// Holds a thread that has sent its own process a fatal signal, while another thread gets round to taking it.
pub fn await_own(thread: &Thread, signal: u32) {
    /// Signals that proved harmless, as they are when every thread blocks them for `sigwait`.
    static SURVIVED: AtomicU64 = AtomicU64::new(0);
    let awaited = FATAL.load(Relaxed) & !SURVIVED.load(Relaxed);
    if (1..=64).contains(&signal) && awaited & bit(signal) != 0 && thread::live_count() > 1 && !thread.signal_waits() {
        os::futex_wait(&CLAIMANT, 0, os::FUTEX_PRIVATE_FLAG);
        SURVIVED.fetch_or(bit(signal), Relaxed);
    }
}
