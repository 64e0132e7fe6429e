//! What the allocator's entry points mean.

pub mod space;

use crate::count::log;
use crate::heap::blocks::{self, Source};
use crate::thread::Thread;
use crate::{heap, os, recorder};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::HookKind::{self, *};

pub fn frees(kind: HookKind) -> bool {
    matches!(kind, Free | Realloc | Reallocarray | RustRealloc | Xallocx | ReallocMethod | DeallocMethod)
}

pub fn on_entry(thread: &mut Thread) {
    log::drain(thread);
    let kind = thread.hook.hook.kind;
    let start = if matches!(kind, ReallocMethod | DeallocMethod) {
        method_argument(thread, 0)
    } else {
        thread.hook.arguments[0]
    };
    let take = |thread: &mut Thread| heap::take(thread, |thread| thread.context.caller_frame(), start, Source::Hook);
    if matches!(kind, Free | DeallocMethod) {
        take(thread).inspect(|block| thread.heap.count_free(block, true));
        return;
    }
    // Until the call returns, the block's pointers may be in neither its old place nor a known new one.
    recorder::await_stop();
    blocks::find(start).inspect(|block| publish_resizing(thread, block.start, block.size));
    thread.hook.old_block = take(thread);
}

fn method_argument(thread: &Thread, shift: u32) -> u64 {
    thread.hook.arguments[usize::from(thread.hook.hook.unit >> shift) % thread.hook.arguments.len()]
}

/// Tells the leak scan of a block that is out of the shadow, and whose pointers still count.
fn publish_resizing(thread: &Thread, start: u64, size: u64) {
    let [published_start, published_size] = &thread.public().head.resizing;
    published_size.store(size, Relaxed);
    published_start.store(start, Relaxed);
}

pub fn on_return(thread: &mut Thread) {
    log::drain(thread);
    let ([a, b, c, d], result) = (thread.hook.arguments, thread.context.result());
    let kind = thread.hook.hook.kind;
    let (start, size) = match kind {
        Malloc => (result, a),
        Calloc => (result, a.saturating_mul(b)),
        Memalign | Realloc => (result, b),
        PosixMemalign if result as u32 == 0 => (os::read(a).unwrap_or(0), c),
        HeapCalloc | Reallocarray => (result, b.saturating_mul(c)),
        RustRealloc => (result, d),
        AllocMethod | ReallocMethod => (result, method_argument(thread, memops_wire::SIZE_POSITION_SHIFT)),
        // It resizes in place, to the size asked for or more, or else leaves the block as it is.
        Xallocx => (if result >= b { a } else { 0 }, b),
        Mallopt | MallocTrim | PosixMemalign => return crate::malloc::on_return(thread, 0),
        _ => return,
    };
    crate::malloc::on_return(thread, start);
    let old = thread.hook.old_block.take().filter(|_| frees(kind));
    if let Some(old) = &old {
        // A failed `realloc` leaves the block alone, except that the size zero frees it.
        if start == 0 && size != 0 {
            blocks::insert(old, Source::Hook);
            return publish_resizing(thread, 0, 0);
        }
        thread.heap.count_free(old, start == 0);
    }
    heap::allocated(thread, thread.context.frame(), start, size, Source::Hook, old.as_ref());
    if frees(kind) {
        publish_resizing(thread, 0, 0);
    }
}
