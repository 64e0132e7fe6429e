//! What is live of each thread's stack and registers. A stale copy of a pointer in the rest would hide a leak.

use super::roots::Roots;
use crate::modules::Loaded;
use crate::procfs::Mapping;
use crate::stopped::{Activity, Memory, Thread};
use memops_wire::PAGE;
use rustc_hash::FxHashSet;
use std::ops::Range;
use std::path::Path;

/// A function that calls no other may keep data this far below the stack pointer.
const RED_ZONE: u64 = 128;
/// The function that `exit` calls starts by pushing the six callee-saved registers.
const PUSHED_BYTES: u64 = 6 * 8;
/// How far above the stack pointer the frame of `exit` is looked for.
const EXIT_DEPTH: u64 = 16 << 10;
/// A thread's descriptor is about this large, and this close to the end of its stack's memory.
const DESCRIPTOR_BYTES: u64 = 2560;
const DESCRIPTOR_REACH: u64 = 16 << 10;
const DESCRIPTOR_ALIGNMENT: usize = 64;
/// Where a descriptor points into the table of the thread's TLS blocks.
const DTV_OFFSET: u64 = 8;

/// A module that defines `exit`.
pub struct CLibrary {
    pub code: Range<u64>,
    pub exit: Range<u64>,
}

impl CLibrary {
    pub fn of(module: &Loaded) -> Option<Self> {
        let elf = &module.binary.elf;
        let exit = elf.exit.as_ref()?;
        let load = elf.loads.iter().find(|load| load.addresses.contains(&exit.start))?;
        Some(Self { code: module.moved(&load.addresses), exit: module.moved(exit) })
    }
}

/// Adds a thread's registers to the roots, and gives the dead part of its stack.
pub fn add_thread(
    roots: &mut Roots,
    memory: &impl Memory,
    mappings: &[Mapping],
    libraries: &[CLibrary],
    thread: &Thread,
) -> Option<Range<u64>> {
    let stack_pointer = thread.stack_pointer;
    roots.anchors.extend([stack_pointer, thread.signal_stack, thread.thread_pointer]);
    roots.anchors.extend(memory.value::<u64>(thread.thread_pointer.wrapping_add(DTV_OFFSET)));
    let live = match thread.activity {
        // The C library's wrappers keep nothing in scratch registers or in the red zone.
        Activity::Call { pc, number, arguments, callee_saved }
            if libraries.iter().any(|library| library.code.contains(&pc)) =>
        {
            roots.registers.extend(arguments[..argument_count(number)].iter().chain(&callee_saved));
            let exiting = (number == libc::SYS_exit_group).then(|| above_exit(memory, libraries, stack_pointer));
            exiting.flatten().unwrap_or(stack_pointer)
        }
        _ => {
            roots.registers.extend(&thread.registers);
            stack_pointer.saturating_sub(RED_ZONE)
        }
    };
    // On a signal stack or a coroutine's, nothing says how much of the thread's own stack is live.
    let mut stacks = main_stack(mappings).into_iter().chain(stack_of(memory, thread.thread_pointer));
    let stack = stacks.find(|stack| stack.contains(&stack_pointer))?;
    (thread.activity != Activity::Loose).then_some(stack.start..live)
}

pub fn main_stack(mappings: &[Mapping]) -> Option<Range<u64>> {
    mappings.iter().rev().find(|mapping| mapping.path == Path::new("[stack]")).map(|stack| stack.start..stack.end)
}

/// Where the program's frames start, in a thread that has called `exit`. The frames of `exit` itself lie where those
/// of `main` were, and leave most of their slots as they found them.
fn above_exit(memory: &impl Memory, libraries: &[CLibrary], stack_pointer: u64) -> Option<u64> {
    // A call that never returns may be a function's last instruction.
    let returns_to_exit = |value: u64| libraries.iter().any(|library| library.exit.contains(&value.wrapping_sub(1)));
    let mut words = memory.words(stack_pointer..stack_pointer.saturating_add(EXIT_DEPTH));
    words.find(|&(_, value)| returns_to_exit(value)).map(|(address, _)| address - PUSHED_BYTES)
}

/// Known for the calls in which threads commonly wait.
fn argument_count(number: i64) -> usize {
    match number {
        libc::SYS_exit | libc::SYS_exit_group | libc::SYS_pause | libc::SYS_sched_yield => 0,
        libc::SYS_nanosleep | libc::SYS_rt_sigsuspend | libc::SYS_kill => 2,
        libc::SYS_read | libc::SYS_readv | libc::SYS_write | libc::SYS_writev | libc::SYS_poll => 3,
        libc::SYS_accept | libc::SYS_recvmsg | libc::SYS_tgkill => 3,
        libc::SYS_clock_nanosleep | libc::SYS_rt_sigtimedwait | libc::SYS_epoll_wait => 4,
        libc::SYS_wait4 | libc::SYS_accept4 | libc::SYS_openat => 4,
        _ => 6,
    }
}

/// The memory of a thread's stack and TLS. Its descriptor is at the top, starts with its own address, and has that
/// memory's start and size side by side, at an offset that varies with the C library.
fn stack_of(memory: &impl Memory, descriptor: u64) -> Option<Range<u64>> {
    let mut words = memory.words(descriptor..descriptor.checked_add(DESCRIPTOR_BYTES)?).map(|(_, value)| value);
    let mut start = words.next().filter(|&first| first == descriptor)?;
    words.map(|size| std::mem::replace(&mut start, size)..size).find_map(|Range { start, end: size }| {
        let end = start.checked_add(size)?;
        let fits = start < descriptor && (descriptor + 1..descriptor + DESCRIPTOR_REACH).contains(&end);
        (fits && start != 0 && start.is_multiple_of(PAGE) && size < start).then_some(start..end)
    })
}

/// Gives the stacks of finished threads, which the C library keeps for reuse together with their tables of TLS blocks.
pub fn add_finished(
    roots: &mut Roots,
    memory: &impl Memory,
    areas: &[Range<u64>],
    threads: &[Thread],
) -> Vec<Range<u64>> {
    let live: FxHashSet<u64> = threads.iter().map(|thread| thread.thread_pointer).collect();
    let mut stacks = Vec::new();
    let aligned = |area: &Range<u64>| area.start.next_multiple_of(DESCRIPTOR_ALIGNMENT as u64)..area.end;
    for (start, words) in areas.iter().flat_map(|area| memory.pieces(aligned(area))) {
        let candidates = (start..).step_by(DESCRIPTOR_ALIGNMENT).zip(words.iter().step_by(DESCRIPTOR_ALIGNMENT / 8));
        for (descriptor, _) in candidates.filter(|&(address, &value)| address == value && !live.contains(&address)) {
            if let Some(stack) = stack_of(memory, descriptor) {
                roots.anchors.extend(memory.value::<u64>(descriptor + DTV_OFFSET));
                stacks.push(stack);
            }
        }
    }
    stacks
}
