//! The table in front of a thread's cache model. A hit says that the line is cached, and what objects it holds.
//!
//! An entry is for one *unit*: a line, or with no cache model a page.

use crate::shadow::{self, Leaf};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use memops_wire::{PAGE, shadow::GRANULE};

pub const ENTRIES: usize = 4096;
/// The delta of a unit that holds several objects, or a small one. It takes any address out of every lattice.
pub const MIXED: u64 = 1 << 63;
/// How many of a site's lattices translated code has at hand. The class picks one.
pub const WAYS: u64 = 16;
/// From a cell to its way, which is kept in the high half of a byte.
pub const WAY_SHIFT: u32 = memops_wire::OFFSET_BITS - 4;
pub const WAY_MASK: u8 = 0xf0;
pub const REGIONS: usize = 1024;
pub const REGION_SHIFT: u32 = 21;

#[repr(C, align(32))]
pub struct FilterEntry {
    /// The unit's address. An empty entry has one that belongs in another entry.
    pub start: AtomicU64,
    /// The address of the shadow's value for the first granule, or while the log is on the line's slot in its clock.
    pub values: AtomicU64,
    /// What turns any address of the unit into its cell, or [`MIXED`]. While the log is on, see [`shadow::page_delta`].
    pub delta: AtomicU64,
    /// Each hit moves this away from `seen`. With several threads, it counts down to the next sample.
    pub countdown: AtomicU16,
    pub seen: AtomicU16,
    /// What `countdown` started from.
    pub period: AtomicU16,
    /// Nonzero when no other thread's cache has the line, so that a write needs no help.
    pub exclusive: AtomicU8,
    /// The way of the class that `delta` leads to.
    pub way: AtomicU8,
}

/// Only its thread admits units. Any thread may make it forget them.
#[repr(C)]
pub struct Filter {
    /// The last is always empty, so that every other entry has a next.
    entries: [FilterEntry; ENTRIES + 1],
    /// By a few bits of an address, whether anything there has been admitted. It spares most scans of other threads.
    pub regions: [AtomicU8; REGIONS],
}

impl FilterEntry {
    /// The shadow's value at an offset in the unit. The entry is not empty.
    #[inline]
    pub fn value(&self, offset: u64) -> u32 {
        // SAFETY: the unit's values lie in one leaf, and leaves stay leaves for good.
        unsafe { &*(self.values.load(Relaxed) as *const AtomicU32).add((offset / GRANULE) as usize) }.load(Relaxed)
    }

    /// Whether the unit has been used since the last call.
    #[inline]
    pub fn take_use(&self, counts_down: bool) -> bool {
        let countdown = self.countdown.load(Relaxed);
        let used = countdown != self.seen.load(Relaxed);
        if counts_down {
            self.seen.store(countdown, Relaxed)
        } else {
            self.countdown.store(0, Relaxed)
        }
        used
    }

    #[inline]
    pub fn note_use(&self, counts_down: bool) {
        if counts_down {
            self.seen.store(u16::MAX, Relaxed);
        } else {
            self.countdown.store(1, Relaxed);
        }
    }
}

impl Filter {
    #[inline]
    pub fn entry(&self, unit: u64) -> &FilterEntry {
        &self.entries[unit as usize % ENTRIES]
    }

    #[inline]
    pub fn admit(&self, unit: u64, shift: u32, leaf: &Leaf) {
        let (entry, start) = (self.entry(unit), unit << shift);
        let delta = leaf.common_delta(start..start + (1 << shift)).unwrap_or(MIXED);
        self.regions[(start >> REGION_SHIFT) as usize % REGIONS].store(1, Relaxed);
        entry.values.store(leaf.address_of_value(start), Relaxed);
        entry.delta.store(delta, Relaxed);
        entry.way.store((start.wrapping_add(delta) >> WAY_SHIFT) as u8 & WAY_MASK, Relaxed);
        entry.start.store(start, Relaxed);
    }

    /// Admits a unit for the [log](super::log). A page with a leaf of its own counts as mixed for now, since the leaf is
    /// seldom in the processor's cache.
    #[inline(always)]
    pub fn admit_lightly(&self, unit: u64, shift: u32, delta: u64) {
        let (entry, start) = (self.entry(unit), unit << shift);
        self.regions[(start >> REGION_SHIFT) as usize % REGIONS].store(1, Relaxed);
        entry.delta.store(delta, Relaxed);
        entry.start.store(start, Relaxed);
    }

    /// Gives such a unit its true delta, if it is still here.
    #[inline(never)]
    pub fn complete(&self, address: u64) {
        let shift = super::filter_shift();
        let (entry, start) = (self.entry(address >> shift), address >> shift << shift);
        if entry.start.load(Relaxed) == start
            && start.wrapping_add(entry.delta.load(Relaxed)) & MIXED != 0
            && let Some(delta) = shadow::leaf(address).common_delta(start..start + (1 << shift))
        {
            entry.delta.store(delta, Relaxed);
        }
    }

    #[inline]
    pub fn empty(&self, unit: u64) {
        self.entry(unit).start.store(if unit.is_multiple_of(ENTRIES as u64) { PAGE } else { 0 }, Relaxed);
    }

    pub fn forget(&self, addresses: Range<u64>) {
        let last = addresses.end - 1;
        let mut regions = (addresses.start >> REGION_SHIFT..(last >> REGION_SHIFT) + 1).take(REGIONS);
        if regions.all(|region| self.regions[region as usize % REGIONS].load(Relaxed) == 0) {
            return;
        }
        let shift = super::filter_shift();
        let units = addresses.start >> shift..(last >> shift) + 1;
        for unit in units.clone().take(ENTRIES) {
            // Leaving the others unwritten keeps the pages of a little-used filter untouched.
            let start = self.entry(unit).start.load(Relaxed);
            if units.contains(&(start >> shift)) && (start != 0 || unit == 0) {
                self.empty(unit);
            }
        }
    }

    pub fn clear(&self) {
        self.forget(0..u64::MAX);
        self.empty(0);
        self.regions.iter().for_each(|region| region.store(0, Relaxed));
    }
}
