//! What threads do to the same lines. None of this runs until the process has a second thread.

pub mod coherence;
pub mod lives;
mod order;
mod uses;

pub use order::{Lineage, Order, around_syscall, joined, note_name, register};
pub use uses::{Uses, on_access};

use crate::code_cache::CACHE;
use crate::{count, thread};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

static ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_on() -> bool {
    ON.load(Acquire)
}

/// Once a second thread runs, has all code translated again with what sharing needs. A guest's parent either waits
/// for it, as after `vfork`, or comes here itself.
#[inline]
pub fn start_if_threaded(caller: &thread::Thread) {
    if !is_on() && !caller.guest && thread::live_count() > 1 && count::exact() {
        start();
    }
}

#[cold]
fn start() {
    let mut cache = CACHE.lock();
    if !is_on() {
        coherence::start();
        lives::start();
        ON.store(true, Release);
        count::NEEDS_AGENT.store(true, Release);
        cache.invalidate(0..u64::MAX);
        thread::running().for_each(|thread| thread.filter.forget(0..u64::MAX));
    }
}
