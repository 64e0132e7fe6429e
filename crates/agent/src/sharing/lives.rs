//! Tells an object from the next one at its address.
//!
//! The end of an object raises a counter that its start picks. Objects 16 MB apart may share one, which only splits a
//! life in two.

use crate::{arch, memory};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};
use memops_wire::PAGE;

const COUNTERS: u64 = 1 << 20;
const MOST_PAGES: usize = 4096;

static TABLE: AtomicU64 = AtomicU64::new(0);

pub fn start() {
    TABLE.store(memory::map(COUNTERS * 4), Relaxed);
}

#[inline]
fn counter(start: u64) -> &'static AtomicU32 {
    // Allocators align their arenas alike, so the high bits move each to a place of its own.
    let index = (start >> 4).wrapping_add((start >> 24).wrapping_mul(0x9e37_79b1)) % COUNTERS;
    // SAFETY: `start` mapped this many counters, for good, before sharing was on.
    unsafe { &*(TABLE.load(Relaxed) as *const AtomicU32).add(index as usize) }
}

pub fn of(start: u64) -> u32 {
    counter(start).load(Relaxed)
}

#[inline(always)]
pub fn prefetch(start: u64) {
    if super::is_on() {
        arch::prefetch_to_write(counter(start).as_ptr() as u64);
    }
}

#[inline]
pub fn end(start: u64) {
    if super::is_on() {
        counter(start).store(of(start).wrapping_add(1), Relaxed);
    }
}

/// Memory with no known object lives page by page.
pub fn end_pages(pages: Range<u64>) {
    if super::is_on() {
        pages.step_by(PAGE as usize).take(MOST_PAGES).for_each(end);
    }
}
