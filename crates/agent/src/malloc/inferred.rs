//! Events that show in the allocator's system calls, arguments and results.

use super::{heaps, in_allocator, is_glibc, lacks_probes, log};
use crate::os;
use crate::thread::Thread;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use memops_wire::HookKind;
use memops_wire::malloc::{Event, Firing, HEAP_BYTES};

/// Bits of the size that precedes a block of glibc's.
const IS_MMAPPED: u64 = 2;
const NON_MAIN_ARENA: u64 = 4;

/// Zero until a `brk` has shown it.
static BREAK: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Local {
    /// The thread is cutting an aligned heap out of a larger mapping.
    reserving: bool,
    /// A heap that the current call has made. Only its header, which is written later, tells if it starts an arena.
    new_heap: Option<u64>,
    knows_arena: bool,
}

impl Local {
    /// Whether a successful allocation has nothing to tell.
    pub fn is_settled(&self) -> bool {
        self.knows_arena && self.new_heap.is_none()
    }
}

fn add<const N: usize>(thread: &mut Thread, event: Event, arguments: [u64; N], change: i64) {
    log::add(thread, log::firing(event as u8, &arguments.map(Some), change));
}

/// A call that changes the mappings has returned.
pub fn on_mapping(thread: &mut Thread, number: u32, [a, b, c, d, ..]: [u64; 6], result: i64) {
    let old_break = if number == os::__NR_brk { BREAK.swap(result as u64, Relaxed) } else { 0 };
    if !in_allocator(thread) || os::failed(result) {
        return;
    }
    let (result, bytes) = (result as u64, b as i64);
    match number {
        os::__NR_brk if a != 0 && old_break != 0 => on_break(thread, old_break, a, result == a),
        _ if is_glibc() && on_heap(thread, number, [a, b, c, d]) => {}
        os::__NR_mmap if c != 0 => add(thread, Event::Mmap, [result, b], bytes),
        os::__NR_mmap if d & u64::from(os::MAP_FIXED) != 0 => add(thread, Event::Mmap, [result, b], -bytes),
        os::__NR_munmap => add(thread, Event::Munmap, [a, b], -bytes),
        os::__NR_mremap => add(thread, Event::Mremap, [result, b, c], c as i64 - bytes),
        os::__NR_mprotect => add(thread, Event::Mprotect, [a, b], if c == 0 { -bytes } else { bytes }),
        os::__NR_madvise if matches!(c as u32, os::MADV_DONTNEED | os::MADV_FREE) => {
            add(thread, Event::Madvise, [a, b], -bytes)
        }
        _ => {}
    }
}

fn on_break(thread: &mut Thread, old: u64, new: u64, moved: bool) {
    let asked = new.wrapping_sub(old) as i64;
    let change = if moved { asked } else { 0 };
    match () {
        _ if !is_glibc() => add(thread, Event::Brk, [new], change),
        _ if !lacks_probes() => {}
        _ if asked > 0 => add(thread, Event::SbrkMore, [if moved { old } else { 0 }, asked as u64], change),
        _ => add(thread, Event::SbrkLess, [new, asked.unsigned_abs()], change),
    }
}

/// Returns whether the call makes, resizes or removes one of glibc's heaps.
fn on_heap(thread: &mut Thread, number: u32, [address, bytes, protection, flags]: [u64; 4]) -> bool {
    let (heap, offset) = (heaps::start(address), address % HEAP_BYTES);
    let is_known = heaps::holding(heap).is_some();
    let at_end = || is_known && heaps::header(heap).is_some_and(|(_, size)| offset + bytes == size);
    let (event, size) = match number {
        os::__NR_mmap if protection == 0 && flags & u64::from(os::MAP_FIXED) == 0 => {
            thread.malloc.inferring.reserving = true;
            return true;
        }
        os::__NR_munmap if thread.malloc.inferring.reserving => return true,
        os::__NR_mprotect if core::mem::take(&mut thread.malloc.inferring.reserving) => (Event::HeapNew, bytes),
        os::__NR_mprotect if is_known => (Event::HeapMore, offset + bytes),
        os::__NR_mmap | os::__NR_madvise if at_end() => (Event::HeapLess, offset),
        // The probe for this comes before the call, so by now the heap is not known.
        os::__NR_munmap if (offset, bytes) == (0, HEAP_BYTES) => (Event::HeapFree, 0),
        _ => return false,
    };
    // `madvise` has its advice here, and a heap also asks for huge pages.
    if !lacks_probes() || number == os::__NR_madvise && protection as u32 != os::MADV_DONTNEED {
        return true;
    }
    let change = heaps::resize(heap, size);
    add(thread, event, [heap, if size == 0 { change.unsigned_abs() } else { size }], change);
    match event {
        // A `free` needs memory only for the cache of a thread that has no arena yet.
        Event::HeapNew if thread.hook.hook.kind == HookKind::Free => attach(thread, Event::ArenaNew, None, heap),
        Event::HeapNew => thread.malloc.inferring.new_heap = Some(heap),
        _ => {}
    }
    true
}

#[cold]
pub fn on_return(thread: &mut Thread, block: u64) {
    let ([a, b, c, _], kind) = (thread.hook.arguments, thread.hook.hook.kind);
    if kind == HookKind::MallocTrim {
        return add(thread, Event::MallocTrim, [a], 0);
    }
    if !lacks_probes() {
        thread.malloc.inferring.knows_arena = true;
        return;
    }
    find_arena(thread, block);
    match kind {
        HookKind::Mallopt => on_mallopt(thread, a as i32, b as i32),
        _ if block != 0 => {}
        HookKind::Malloc => add(thread, Event::MallocRetry, [a], 0),
        HookKind::Calloc if a.checked_mul(b).is_some() => add(thread, Event::CallocRetry, [a * b], 0),
        HookKind::Realloc if b != 0 => add(thread, Event::ReallocRetry, [b, a], 0),
        HookKind::Memalign => add(thread, Event::MemalignRetry, [b, a], 0),
        HookKind::PosixMemalign if thread.context.result() as u32 == os::ENOMEM => {
            add(thread, Event::MemalignRetry, [c, b], 0)
        }
        _ => {}
    }
}

/// A thread's arena is the one that it has just made, or else that of its first block.
fn find_arena(thread: &mut Thread, block: u64) {
    let arena_of = |address| heaps::header(heaps::start(address)).map(|(arena, _)| arena);
    if let Some(heap) = thread.malloc.inferring.new_heap.take()
        && let Some(arena) = arena_of(heap).filter(|&arena| heaps::start(arena) == heap)
    {
        return attach(thread, Event::ArenaNew, Some(arena), heap);
    }
    if thread.malloc.inferring.knows_arena || os::tid() == os::pid() {
        thread.malloc.inferring.knows_arena = true;
        return;
    }
    match os::read::<u64>(block.wrapping_sub(8)).map(|size| size & (IS_MMAPPED | NON_MAIN_ARENA)) {
        Some(0) => attach(thread, Event::ArenaReuse, None, 0),
        Some(NON_MAIN_ARENA) => {
            let Some(arena) = arena_of(block) else { return };
            attach(thread, Event::ArenaReuse, Some(arena), heaps::start(arena));
        }
        _ => {}
    }
}

fn attach(thread: &mut Thread, event: Event, arena: Option<u64>, first_heap: u64) {
    thread.malloc.inferring.knows_arena = true;
    log::add(thread, Firing { arena: first_heap, ..log::firing(event as u8, &[arena, None], 0) });
}

fn on_mallopt(thread: &mut Thread, parameter: i32, value: i32) {
    let [parameter_word, value] = [parameter, value].map(|number| i64::from(number) as u64);
    add(thread, Event::Mallopt, [parameter_word, value], 0);
    let (event, arity) = match parameter {
        _ if thread.context.result() as u32 == 0 => return,
        1 => (Event::Mxfast, 2),
        -1 => (Event::TrimThreshold, 3),
        -2 => (Event::TopPad, 3),
        -3 => (Event::MmapThreshold, 3),
        -4 => (Event::MmapMax, 3),
        -6 => (Event::Perturb, 2),
        -7 => (Event::ArenaTest, 2),
        -8 => (Event::ArenaMax, 2),
        _ => return,
    };
    log::add(thread, log::firing(event as u8, &[Some(value), None, None][..arity], 0));
}
