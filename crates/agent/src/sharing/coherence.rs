//! Keeps the threads' modelled caches coherent, and so finds the accesses that take a line from another.
//!
//! A page belongs to the first thread that touches it, and costs one load. Once a second does, a directory notes which
//! threads may have each of its lines, and their filters say whether they still do.

use crate::count::LINE_SHIFT;
use crate::thread::{self, Public};
use crate::{arch, memory};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};
use memops_wire::PAGE;

const PAGES: u64 = 1 << 18;
const LINES: u64 = 1 << 16;
/// An entry for a page has a tag above the index of its thread, or above this.
const SHARED: u32 = 0xffff;
/// An entry for a line has a tag above this many bits, which threads take in turn.
const BITS: u32 = 32;

static TABLES: AtomicU64 = AtomicU64::new(0);

pub fn start() {
    TABLES.store(memory::map(PAGES * 4 + LINES * 8), Relaxed);
}

/// An index, and a tag that is not zero.
#[inline(always)]
fn split(number: u64, entries: u64) -> (usize, u32) {
    let high = ((number / entries) as u32).wrapping_mul(0x9e37_79b1);
    ((number.wrapping_add(high.into()) % entries) as usize, high >> 16 | 1)
}

/// Returns whether the access took the line from another thread.
#[inline(always)]
pub fn claim(own: &Public, line: u64, writes: bool) -> bool {
    let page = (line << LINE_SHIFT) / PAGE;
    let (index, tag) = split(page, PAGES);
    // SAFETY: `start` mapped the table, for good, before sharing was on.
    let owner = unsafe { &*(TABLES.load(Relaxed) as *const AtomicU32).add(index) };
    let (found, private) = (owner.load(Relaxed), tag << 16 | (own.index.load(Relaxed) % SHARED));
    if found >> 16 != tag {
        owner.store(private, Relaxed);
    } else if found != private {
        if found & SHARED != SHARED {
            owner.store(found | SHARED, Relaxed);
            // Its lines are not in the directory, until it touches them again.
            thread::by_index(found & SHARED).inspect(|first| first.filter.forget(page * PAGE..(page + 1) * PAGE));
        }
        return claim_shared(own, line, writes);
    }
    own.filter.entry(line).exclusive.store(1, Relaxed);
    false
}

/// A line's entry in the directory, and its tag.
#[inline(always)]
fn directory(line: u64) -> (&'static AtomicU64, u32) {
    let (index, tag) = split(line, LINES);
    // SAFETY: as above.
    (unsafe { &*((TABLES.load(Relaxed) + PAGES * 4) as *const AtomicU64).add(index) }, tag)
}

/// Starts to fetch what a claim may need, which another processor has often written last.
#[inline(always)]
pub fn prefetch(line: u64) {
    arch::prefetch(directory(line).0.as_ptr() as u64);
}

fn claim_shared(own: &Public, line: u64, writes: bool) -> bool {
    let (entry, tag) = directory(line);
    let found = entry.load(Relaxed);
    let mut holders = if (found >> BITS) as u32 == tag { found as u32 } else { 0 };
    let new =
        u64::from(tag) << BITS | u64::from(1 << (own.index.load(Relaxed) % BITS) | if writes { 0 } else { holders });
    if new != found {
        entry.store(new, Relaxed);
    }
    let holds = |thread: &Public| thread.filter.entry(line).start.load(Relaxed) == line << LINE_SHIFT;
    let mut taken = false;
    while holders != 0 {
        let alike = (holders.trailing_zeros()..).step_by(BITS as usize).map_while(thread::by_index);
        for other in alike.filter(|other| !core::ptr::eq(*other, own) && holds(other)) {
            let exclusive = &other.filter.entry(line).exclusive;
            if writes {
                other.filter.empty(line);
            } else if exclusive.load(Relaxed) == 0 {
                continue;
            }
            exclusive.store(0, Relaxed);
            taken |= other.head.busy.load(Relaxed) != 0;
        }
        holders &= holders - 1;
    }
    if writes || !holds(own) {
        own.filter.entry(line).exclusive.store(writes.into(), Relaxed);
    }
    taken
}
