//! The allocator's own events: glibc's probes, or what its calls and system calls show where it has none.

mod heaps;
mod inferred;
mod log;
mod probes;

use crate::thread::Thread;
use crate::{Map, new_map, recorder};
pub use inferred::on_mapping;
use memops_wire::HookKind;
use memops_wire::Request;
use memops_wire::malloc::{Firing, HAS_PROBES, IS_GLIBC, Probe};
pub use probes::on_probe;

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

const NOT_ASKED: u64 = u64::MAX;

/// What the recorder says of the process's allocator.
static TRAITS: AtomicU64 = AtomicU64::new(NOT_ASKED);

/// One thread's state. A later thread takes it over, and a forked child starts with a new one.
pub struct Local {
    /// The latest record of each event, stack and arena.
    latest: Map<(u8, u32, u64), &'static mut Firing>,
    /// By address.
    probes: Map<u64, Probe>,
    /// The tick at which the thread began to wait for an arena, or zero.
    waiting_since: u64,
    inferring: inferred::Local,
}

impl Local {
    pub fn new() -> Self {
        Self { latest: new_map(), probes: new_map(), waiting_since: 0, inferring: inferred::Local::default() }
    }

    pub fn start_thread(&mut self) {
        (self.waiting_since, self.inferring) = (0, inferred::Local::default());
    }
}

/// Forgets the parent's state, in a forked child.
pub fn after_fork() {
    log::reset();
}

/// One of the allocator's functions has returned `block`, which is zero when it failed or hands out none.
#[inline]
pub fn on_return(thread: &mut Thread, block: u64) {
    if block == 0 || !thread.malloc.inferring.is_settled() {
        inferred::on_return(thread, block);
    }
}

/// Asked at the allocator's first use, when its module is known.
fn traits() -> u64 {
    if TRAITS.load(Relaxed) == NOT_ASKED {
        TRAITS.store(recorder::ask(Request::Probe, [0, 0]), Relaxed);
    }
    TRAITS.load(Relaxed)
}

fn is_glibc() -> bool {
    traits() & IS_GLIBC != 0
}

/// Whether the events that glibc has probes for are left to inference.
fn lacks_probes() -> bool {
    traits() & (IS_GLIBC | HAS_PROBES) == IS_GLIBC
}

fn in_allocator(thread: &Thread) -> bool {
    thread.context.bare && thread.hook.hook.kind != HookKind::Lock
}
