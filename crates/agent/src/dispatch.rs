//! Where a thread comes when it leaves translated code, and from where it goes back.

use crate::code_cache::{self, CACHE, Location};
use crate::thread::{Block, Thread};
use crate::{arch, count, hooks, malloc, requests, sharing, signals, syscall};
use core::sync::atomic::Ordering::Relaxed;

/// Why translated code left. Its value is the program's address.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Exit {
    /// A direct branch that is not linked yet.
    Link,
    /// An indirect branch that the table lacks, or the thread's attention flag.
    Jump,
    /// The block's code has been rewritten.
    Changed,
    Syscall,
    Cpuid,
    ClientRequest,
    /// Bare code has reached a function that must be seen.
    Escape,
    Probe,
    /// Here the value is the address of the faulting instruction in the cache.
    Fault,
}

impl Exit {
    /// The word that translated code passes. The lowest bit of `detail` says that the code is bare.
    pub const fn word(self, detail: u64) -> u64 {
        detail << 8 | self as u64
    }
}

impl Block {
    /// # Safety
    /// The caller is the block's thread, and has just come from translated code or is about to start.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn thread(&self) -> &mut Thread {
        // SAFETY: nothing else of this thread is running in the agent, and the signal handler keeps to `public`.
        unsafe { &mut *self.own.get() }
    }
}

/// Returns the address at which the thread goes on.
pub extern "C" fn on_exit(block: &Block, word: u64, value: u64) -> u64 {
    // SAFETY: only the stub calls this, and the word's low byte came from `Exit::word`.
    let (thread, exit) = unsafe { (block.thread(), core::mem::transmute::<u8, Exit>(word as u8)) };
    let detail = word >> 8;
    if !matches!(exit, Exit::Fault) {
        (thread.context.pc, thread.context.bare) = (value, detail & 1 != 0);
    }
    match exit {
        Exit::Link => return resume(thread, Some((detail >> 1) as u32)),
        Exit::Jump => {}
        Exit::Changed => CACHE.lock().invalidate(value..value + 1),
        Exit::Syscall => {
            code_cache::leave(thread);
            sharing::around_syscall(thread, syscall::perform);
            code_cache::enter(thread);
        }
        Exit::Cpuid => arch::answer_cpuid(&mut thread.context),
        Exit::ClientRequest => requests::serve(thread),
        Exit::Escape => hooks::on_escape(thread),
        Exit::Probe => malloc::on_probe(thread, (detail >> 1) as u8),
        Exit::Fault => signals::locate_fault(thread, value),
    }
    resume(thread, None)
}

pub extern "C" fn start(block: &Block) -> u64 {
    // SAFETY: the thread is about to start.
    let thread = unsafe { block.thread() };
    sharing::start_if_threaded(thread);
    code_cache::enter(thread);
    resume(thread, None)
}

fn resume(thread: &mut Thread, mut branch: Option<u32>) -> u64 {
    while thread.public().attention.load(Relaxed) != 0 {
        signals::deliver(thread);
        branch = None;
    }
    count::log::end_if_spent(thread);
    let location = Location { pc: thread.context.pc, bare: thread.context.bare };
    let known = branch.is_none().then(|| arch::Lookup::of(location).find()).flatten().map(arch::entry_of);
    // Going to an address that cannot run has the kernel raise the very fault that the program would get.
    let found = known.or_else(|| code_cache::find(thread, location, branch));
    found.unwrap_or_else(|| if syscall::vsyscall::emulate(thread) { resume(thread, None) } else { location.pc })
}
