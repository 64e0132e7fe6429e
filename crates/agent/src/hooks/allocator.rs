//! What the allocator's entry points mean.

use crate::heap::blocks::{self, Source};
use crate::thread::Thread;
use crate::{heap, os};
use memops_wire::HookKind::{self, *};

pub fn frees(kind: HookKind) -> bool {
    matches!(kind, Free | Realloc | Reallocarray | RustRealloc | Xallocx)
}

pub fn on_entry(thread: &mut Thread) {
    let block = heap::take(thread, |thread| thread.context.caller_frame(), thread.hook.arguments[0], Source::Hook);
    match block {
        Some(block) if thread.hook.hook.kind == Free => thread.heap.count_free(&block, true),
        _ => thread.hook.old_block = block,
    }
}

pub fn on_return(thread: &mut Thread) {
    let ([a, b, c, d], result) = (thread.hook.arguments, thread.context.result());
    let kind = thread.hook.hook.kind;
    let (start, size) = match kind {
        Malloc => (result, a),
        Calloc => (result, a.saturating_mul(b)),
        Memalign | Realloc => (result, b),
        PosixMemalign if result as u32 == 0 => (os::read(a).unwrap_or(0), c),
        HeapCalloc | Reallocarray => (result, b.saturating_mul(c)),
        RustRealloc => (result, d),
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
            return;
        }
        thread.heap.count_free(old, start == 0);
    }
    heap::allocated(thread, thread.context.frame(), start, size, Source::Hook, old.as_ref());
}
