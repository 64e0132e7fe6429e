//! The program's heap: which blocks are live, and what each stack has allocated.

pub mod blocks;
pub mod classes;

use crate::arch::{self, Frame};
use crate::thread::{self, Thread};
use crate::{count, segment, shadow};
use alloc::vec::Vec;
use blocks::{Block, Source};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{self as wire, ClassKind, HeapStats, Loss, TotalKind};

/// A thread's first operations update the process's total one by one, so a short run has its exact peak.
const EXACT_OPERATIONS: u64 = 20_000;
/// Later, threads together hold back at most this share of the peak, or this much each.
const BATCH_SHARE: u64 = 256;
const SMALLEST_BATCH: u64 = 4096;

pub struct Local {
    /// By class.
    stats: Vec<Option<&'static mut HeapStats>>,
    classes: classes::Recent,
    latest_block: u64,
    /// Live bytes that the process's total does not have yet.
    unsettled: i64,
    batch: u64,
    operations: u64,
}

impl Local {
    pub fn new() -> Self {
        Self {
            stats: Vec::new(),
            classes: classes::Recent::new(),
            latest_block: 0,
            unsettled: 0,
            batch: 0,
            operations: 0,
        }
    }

    pub fn start_thread(&mut self) {
        (self.latest_block, self.batch, self.operations) = (0, 0, 0);
    }

    /// The thread's record for a class, ready to be changed.
    #[inline]
    fn stats(&mut self, class: u32) -> Option<&mut HeapStats> {
        if !matches!(self.stats.get(class as usize), Some(Some(_))) {
            self.add_stats(class);
        }
        let stats = self.stats[class as usize].as_deref_mut()?;
        let epoch = segment::header().heap.peak_epoch.load(Relaxed);
        if stats.peak_epoch != epoch {
            (stats.peak_blocks, stats.peak_bytes, stats.peak_epoch) = (stats.live_blocks, stats.live_bytes, epoch);
        }
        Some(stats)
    }

    #[cold]
    fn add_stats(&mut self, class: u32) {
        self.stats.resize_with(self.stats.len().max(class as usize + 1), || None);
        let empty = HeapStats { class: class.into(), min_size: u64::MAX, ..HeapStats::default() };
        self.stats[class as usize] = segment::append(&segment::tables().heap_stats, empty).map(|(_, stats)| stats);
        if self.stats[class as usize].is_none() {
            segment::report(Loss::Classes);
        }
    }

    #[inline]
    fn change_live(&mut self, bytes: i64, now: u64) {
        self.unsettled += bytes;
        self.operations += 1;
        if self.unsettled.unsigned_abs() > self.batch {
            self.settle_at(now);
        }
    }

    pub fn settle(&mut self) {
        self.settle_at(arch::ticks());
    }

    #[inline]
    fn settle_at(&mut self, now: u64) {
        let (totals, change) = (&segment::header().heap, core::mem::take(&mut self.unsettled) as u64);
        let peak = totals.peak_bytes.load(Relaxed);
        let live = if thread::several() {
            if self.operations > EXACT_OPERATIONS {
                self.batch = (peak / BATCH_SHARE / u64::from(thread::live_count().max(1))).max(SMALLEST_BATCH);
            }
            totals.live_bytes.fetch_add(change, Relaxed).wrapping_add(change)
        } else {
            let live = totals.live_bytes.load(Relaxed).wrapping_add(change);
            totals.live_bytes.store(live, Relaxed);
            live
        };
        if live as i64 > peak as i64 {
            totals.peak_bytes.store(live, Relaxed);
            totals.peak_tick.store(now, Relaxed);
            totals.peak_epoch.store(totals.peak_epoch.load(Relaxed) + 1, Relaxed);
        }
    }

    #[inline]
    fn count_allocation(&mut self, block: &Block, replaced: Option<&Block>) {
        let now = arch::ticks();
        if let Some(stats) = self.stats(block.class) {
            stats.blocks = stats.blocks.wrapping_add(1);
            stats.bytes = stats.bytes.wrapping_add(block.size);
            stats.live_blocks = stats.live_blocks.wrapping_add(1);
            stats.live_bytes = stats.live_bytes.wrapping_add(block.size);
            stats.ticks = stats.ticks.wrapping_sub(now);
            (stats.min_size, stats.max_size) = (stats.min_size.min(block.size), stats.max_size.max(block.size));
            if let Some(old) = replaced {
                let moved = u64::from(old.start != block.start);
                stats.reallocs += 1;
                stats.realloc_moves += moved;
                stats.realloc_moved_bytes += moved * old.size.min(block.size);
            }
        }
        self.latest_block = block.start;
        self.change_live(block.size as i64, now);
    }

    /// Counts the end of a block, unless the process's parent allocated it.
    #[inline]
    pub fn count_free(&mut self, block: &Block, may_be_temporary: bool) {
        if block.inherited {
            return;
        }
        let (now, temporary) = (arch::ticks(), may_be_temporary && self.latest_block == block.start);
        if let Some(stats) = self.stats(block.class) {
            stats.live_blocks = stats.live_blocks.wrapping_sub(1);
            stats.live_bytes = stats.live_bytes.wrapping_sub(block.size);
            stats.ticks = stats.ticks.wrapping_add(now);
            stats.temporary_blocks += u64::from(temporary);
        }
        if temporary {
            self.latest_block = 0;
        }
        self.change_live(-(block.size as i64), now);
    }
}

/// Notes a new block, from the stack whose innermost frame is `frame`. `replaced` is the block that it grew from.
#[inline]
pub fn allocated(thread: &mut Thread, frame: Frame, start: u64, size: u64, source: Source, replaced: Option<&Block>) {
    if !is_plausible(start, size) {
        return;
    }
    let stack = thread.unwinder.stack(frame);
    let block = Block { start, size, class: thread.heap.classes.class(stack, size), inherited: false };
    if blocks::insert(&block, source) {
        thread.heap.count_allocation(&block, replaced);
    }
}

fn is_plausible(start: u64, size: u64) -> bool {
    start != 0 && shadow::covers(start) && size >> wire::OFFSET_BITS == 0
}

/// Takes a block out of the shadow, before the allocator can give its memory to another thread. Its end is not
/// counted yet, since a `realloc` may fail. What is no block gets a warning.
#[inline]
pub fn take(thread: &mut Thread, frame: impl FnOnce(&Thread) -> Frame, start: u64, source: Source) -> Option<Block> {
    // An old block is seldom in the processor's cache, and nor is what is known of it. The allocator's header is next.
    arch::prefetch_to_write(start.wrapping_sub(8));
    blocks::prefetch(start);
    let block = blocks::remove(start, source, |inner| thread.heap.count_free(inner, false));
    if block.is_none() && start != 0 && start.is_multiple_of(wire::shadow::GRANULE) {
        let frame = frame(thread);
        // At a thread's end, glibc frees the blocks that it has cached for it, through its own `free`.
        if !thread.unwinder.code_of(&frame).in_libc {
            count::totals::add(thread, TotalKind::BadFree, frame, 0);
        }
    }
    block
}

/// Gives the block that holds an address a histogram. Returns false when there is no such block.
pub fn request_histogram(thread: &mut Thread, address: u64) -> bool {
    let value = shadow::leaf(address).value(address);
    let class = segment::get(&segment::tables().classes, wire::class_of(shadow::cell(value, address)));
    let kind = ClassKind::from_number(class.kind);
    if !matches!(kind, Some(ClassKind::Heap | ClassKind::MixedHeap)) {
        return kind == Some(ClassKind::Histogram);
    }
    if value & wire::shadow::SMALL == 0 {
        let extent = shadow::extent(value);
        let Some(old) = blocks::find(extent.start) else { return false };
        let new = Block { class: classes::exact(class.owner, old.size), inherited: false, ..old };
        if new.class != old.class && !old.inherited {
            thread.heap.count_free(&old, false);
            if let Some(stats) = thread.heap.stats(old.class) {
                (stats.blocks, stats.bytes) = (stats.blocks.wrapping_sub(1), stats.bytes.wrapping_sub(old.size));
            }
            thread.heap.count_allocation(&new, None);
        }
        extent.delta = (u64::from(classes::with_histogram(new.class)) << wire::OFFSET_BITS).wrapping_sub(old.start);
        shadow::forget(old.start..old.start + old.size);
    }
    true
}
