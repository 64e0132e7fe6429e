//! The calls that start and end threads and processes.

use super::{Call, limits};
use crate::arch::{self, NOT_MADE};
use crate::code_cache::CACHE;
use crate::signals::{self, Stack, ending};
use crate::sync::Mutex;
use crate::thread::{self, Block, Thread};
use crate::{count, dispatch, heap, mappings, memory, os, recorder, segment, shadow, stacks};
use alloc::sync::Arc;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, Release};
use memops_wire::Request;

const X_OK: u64 = 1;

/// What any of the calls that make a process or a thread asks for.
struct Child {
    flags: u64,
    /// Empty to go on with the parent's stack pointer.
    stack: Range<u64>,
    tls: u64,
}

impl Child {
    /// `None` if the request cannot be read, so that the kernel will refuse it.
    fn of(call: Call) -> Option<Self> {
        let [a, b, _, _, e, _] = call.arguments;
        Some(match call.number {
            os::__NR_fork => Self { flags: 0, stack: 0..0, tls: 0 },
            os::__NR_vfork => Self { flags: (os::CLONE_VM | os::CLONE_VFORK).into(), stack: 0..0, tls: 0 },
            os::__NR_clone => {
                let start = mappings::ALL.lock().at(b.wrapping_sub(1)).map_or(b, |(start, _)| start);
                Self { flags: a & u64::from(u32::MAX), stack: start..b, tls: e }
            }
            _ => {
                let [flags, _, _, _, _, start, size, tls] = os::read::<[u64; 8]>(a)?;
                Self { flags, stack: start..start.wrapping_add(size), tls }
            }
        })
    }

    fn has(&self, flag: impl Into<u64>) -> bool {
        self.flags & flag.into() != 0
    }

    fn adjust(&self, context: &mut arch::Context) {
        if self.stack.end != 0 {
            context.set_stack_pointer(self.stack.end);
        }
        if self.has(os::CLONE_SETTLS) {
            context.fs_base = self.tls;
        }
    }
}

pub fn clone(thread: &mut Thread, call: Call) -> i64 {
    let Some(child) = Child::of(call) else { return call.make() };
    let Some(mask) = signals::block_all(thread) else { return NOT_MADE };
    let result =
        if child.has(os::CLONE_VM) { share_memory(thread, call, &child, mask) } else { fork(thread, call, &child) };
    os::swap_signal_mask(mask);
    result
}

/// Starts a thread, or a process that borrows this one's memory.
fn share_memory(parent: &mut Thread, call: Call, child: &Child, mask: u64) -> i64 {
    let takes_turns = child.has(os::CLONE_VFORK) && !child.has(os::CLONE_THREAD);
    if !takes_turns {
        count::log::end(parent);
    }
    let thread = Thread::claim();
    thread.context = parent.context.clone();
    thread.context.finish_syscall(0);
    child.adjust(&mut thread.context);
    // An allocator's background thread goes on doing the allocator's work, and never returns from the hook.
    thread.hook.stack_pointer = u64::MAX;
    thread.guest = parent.guest || !child.has(os::CLONE_THREAD);
    let actions = match &parent.signals.actions {
        shared if child.has(os::CLONE_SIGHAND) => shared.clone(),
        copied => Arc::new(Mutex::new(*copied.lock())),
    };
    thread.signals = signals::Local::with(actions, mask);
    signals::set_stack(thread, if child.has(os::CLONE_VFORK) { parent.signals.stack } else { Stack::DISABLED });
    thread.stack = shadow::mark_stack(child.stack.clone());

    let block = thread.block;
    let start = if child.has(os::CLONE_CLEAR_SIGHAND) { start_without_handlers } else { start_thread };
    // SAFETY: signals are blocked, and the child shares memory.
    let result = unsafe { arch::clone_thread(call.number.into(), &call.arguments, Some(block), start) };
    if os::failed(result) || takes_turns {
        // SAFETY: the child never started, or has left this memory by `exec` or `exit`.
        unsafe { block.thread() }.retire().store(0, Release);
        if count::log::is_on() {
            // The two have had one first level.
            parent.public().filter.clear();
        }
    }
    result
}

extern "C" fn start_thread(block: &Block) -> u64 {
    // SAFETY: the thread is about to start.
    let thread = unsafe { block.thread() };
    thread.install();
    os::swap_signal_mask(thread.signals.first_mask);
    dispatch::start(block)
}

extern "C" fn start_without_handlers(block: &Block) -> u64 {
    // SAFETY: the thread is about to start.
    signals::start(unsafe { block.thread() });
    start_thread(block)
}

fn fork(thread: &mut Thread, call: Call, child: &Child) -> i64 {
    let segment_id = recorder::ask(Request::PrepareFork, [0; 2]).checked_sub(1);
    let actions = thread.signals.actions.clone();
    // The child gets no other thread, so no other thread may be in the middle of anything.
    let locks = (
        (CACHE.lock(), mappings::ALL.lock(), actions.lock()),
        (heap::blocks::NESTED.lock(), heap::classes::CLASSES.lock(), stacks::CALLS.lock(), count::sites::SITES.lock()),
        (segment::APPENDING.lock(), recorder::MAILBOX.lock(), shadow::STOCK.lock()),
        (count::spans::SPANS.lock(), memory::HEAP.lock()),
    );
    let (inherited, first_block) = (segment::Inherited::now(), segment::header().threads.load(Relaxed));
    // SAFETY: signals are blocked, and the child has memory of its own.
    let result = unsafe { arch::clone_thread(call.number.into(), &call.arguments, None, start_thread) };
    drop(locks);
    if result == 0 {
        limits::lifted(|| inherited.move_to(segment_id));
        ending::start();
        super::memory::stop_locking();
        thread.become_only_thread(first_block);
        child.adjust(&mut thread.context);
        if child.has(os::CLONE_CLEAR_SIGHAND) {
            signals::start(thread);
        }
        recorder::ask(Request::Hello, [0; 2]);
    } else if let Some(id) = segment_id.filter(|_| os::failed(result)) {
        recorder::ask(Request::CancelFork, [id, 0]);
    }
    result
}

/// Has the recorder attach first, so that it meets the new program before its first instruction.
pub fn execute(call: Call) -> i64 {
    let (directory, path, flags) = match (call.number, call.arguments) {
        (os::__NR_execve, [path, ..]) => (os::AT_FDCWD as u64, path, 0),
        (_, [directory, path, _, _, flags, _]) => (directory, path, flags),
    };
    // A search of PATH tries many files that are not there.
    // SAFETY: the kernel only reads the path.
    let missing =
        flags == 0 && unsafe { os::call(os::__NR_faccessat, [directory, path, X_OK]) } == os::error(os::ENOENT);
    if missing {
        return call.make();
    }
    recorder::ask(Request::PrepareExec, [directory, path]);
    let result = limits::during_exec(|| call.make());
    recorder::ask(Request::CancelExec, [0; 2]);
    result
}

pub fn exit(thread: &mut Thread, call: Call) -> i64 {
    let Some(mask) = signals::block_all(thread) else { return NOT_MADE };
    if thread.guest {
        return call.make();
    }
    if call.number == os::__NR_exit_group || thread::live_count() == 1 {
        if ending::is_imminent(mask) {
            os::swap_signal_mask(mask);
            return NOT_MADE;
        }
        ending::announce(thread, (call.arguments[0] as u8).into(), 0);
        return call.make();
    }
    arch::exit_thread(call.arguments[0], thread.retire())
}

/// Tells the recorder of a child that a signal killed, which only its parent learns.
pub fn wait(call: Call) -> i64 {
    let result = call.make();
    let killed = match (call.number, call.arguments) {
        (os::__NR_wait4, [_, status, ..]) if result > 0 && status != 0 => os::read::<u32>(status)
            .map(|status| [result as u32, status & 0x7f])
            .filter(|[_, signal]| (1..0x7f).contains(signal)),
        (os::__NR_waitid, [_, _, information, ..]) if result == 0 && information != 0 => {
            os::read::<[u32; 7]>(information)
                .filter(|[_, _, code, ..]| matches!(*code, os::CLD_KILLED | os::CLD_DUMPED))
                .map(|[_, _, _, _, pid, _, signal]| [pid, signal])
        }
        _ => None,
    };
    if let Some(child) = killed {
        recorder::ask(Request::ChildKilled, child.map(u64::from));
    }
    result
}
