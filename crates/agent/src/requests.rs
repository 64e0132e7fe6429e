//! Client requests: Valgrind's, and those of `memops.h`. None has a result, so the program keeps its default.

use crate::heap::blocks::{self, Source};
use crate::thread::Thread;
use crate::{count, heap, os};
use memops_wire::TotalKind;

const MALLOCLIKE: u64 = 0x1301;
const FREELIKE: u64 = 0x1302;
const DESTROY_MEMPOOL: u64 = 0x1304;
const MEMPOOL_ALLOC: u64 = 0x1305;
const MEMPOOL_FREE: u64 = 0x1306;
const MEMPOOL_TRIM: u64 = 0x1307;
const MOVE_MEMPOOL: u64 = 0x1308;
const MEMPOOL_CHANGE: u64 = 0x1309;
const RESIZE_IN_PLACE: u64 = 0x130b;
const DHAT_AD_HOC_EVENT: u64 = 0x4448_0000;
const DHAT_HISTOGRAM_MEMORY: u64 = 0x4448_0001;
const HISTOGRAM: u64 = 0x4d4f_0001;
const POOL_ALLOC: u64 = 0x4d4f_0002;
const POOL_FREE: u64 = 0x4d4f_0003;
const PAUSE: u64 = 0x4d4f_0004;
const RESUME: u64 = 0x4d4f_0005;

const NO_POOL: Source = Source::Request(0);

pub fn serve(thread: &mut Thread) {
    // Inside a hooked allocator the hook records the block, and its annotations would record it again.
    let words = os::read::<[u64; 6]>(thread.context.client_request()).filter(|_| !thread.context.bare);
    let Some([request, a, b, c, d, _]) = words else { return };
    let frame = thread.context.frame();
    count::log::drain(thread);
    match request {
        MALLOCLIKE | POOL_ALLOC => heap::allocated(thread, frame, a, b, NO_POOL, None),
        MEMPOOL_ALLOC => heap::allocated(thread, frame, b, c, Source::Request(a), None),
        FREELIKE | POOL_FREE => drop(free(thread, a, NO_POOL, true)),
        MEMPOOL_FREE => drop(free(thread, b, Source::Request(a), true)),
        RESIZE_IN_PLACE => replace(thread, a, a, c, NO_POOL),
        MEMPOOL_CHANGE => replace(thread, b, c, d, Source::Request(a)),
        DESTROY_MEMPOOL => free_pool(thread, a, 0..0),
        MEMPOOL_TRIM => free_pool(thread, a, b..b.saturating_add(c)),
        MOVE_MEMPOOL => blocks::rename_pool(a, b),
        DHAT_AD_HOC_EVENT => count::totals::add(thread, TotalKind::AdHoc, frame, a),
        DHAT_HISTOGRAM_MEMORY | HISTOGRAM => histogram(thread, a),
        PAUSE | RESUME => count::set_paused(thread, request == PAUSE),
        _ => {}
    }
}

fn free(thread: &mut Thread, start: u64, source: Source, may_be_temporary: bool) -> Option<blocks::Block> {
    heap::take(thread, |thread| thread.context.frame(), start, source)
        .inspect(|block| thread.heap.count_free(block, may_be_temporary))
}

fn replace(thread: &mut Thread, old: u64, start: u64, size: u64, source: Source) {
    if let Some(old) = free(thread, old, source, false) {
        heap::allocated(thread, thread.context.frame(), start, size, source, Some(&old));
    }
}

fn free_pool(thread: &mut Thread, pool: u64, kept: core::ops::Range<u64>) {
    let chosen = |start, source| source == Source::Request(pool) && !kept.contains(&start);
    blocks::remove_nested(0..u64::MAX, chosen, |block| thread.heap.count_free(block, false));
}

fn histogram(thread: &mut Thread, address: u64) {
    // The recorder keeps no histogram of a large block.
    count::log::end(thread);
    let frame = thread.context.frame();
    if !heap::request_histogram(thread, address) {
        count::totals::add(thread, TotalKind::BadRequest, frame, 0);
    }
}
