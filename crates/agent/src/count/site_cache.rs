//! What translated code keeps at hand for each site, at the end of the thread's block.

use super::filter::WAYS;
use super::memos::{Margin, Memos};
use crate::thread::Block;
use crate::{memory, segment};
use core::cell::Cell;
use core::mem::offset_of;
use memops_wire::PAGE;

/// A site's *row* has the lattice that it used last in each way, as its distance from the thread's empty lattice.
/// Neighbouring sites mostly use the same few ways, so a panel keeps their rows by way. One more spreads the panels over
/// the processor's cache.
type Panel = [[u64; PANEL_ROWS]; WAYS as usize + 1];
const PANEL_ROWS: usize = 16;

/// Two arrays follow it: the rows, and the margins of the thread's memos.
#[repr(C, align(4096))]
pub struct SiteCache {
    /// By a hash of site and class, the latest lattice of that pair, as an offset in the segment. Zero is no lattice.
    pub recent: [Cell<u32>; Self::RECENT],
    /// By the low bits of a site, a counter that wraps as it takes detours.
    pub detours: [Cell<u16>; Self::DETOURS],
}

impl SiteCache {
    pub const RECENT: usize = 16 << 10;
    pub const DETOURS: usize = 8 << 10;
    /// These make of a site what it adds to a class to index `recent`.
    pub const SPREAD: u32 = 0x9e37_79b1;
    pub const SPREAD_SHIFT: u32 = 8;

    /// How many sites can have a row. The first place is for those that have none.
    pub fn rows() -> usize {
        if super::exact() { (segment::tables().sites.capacity as usize / 16).clamp(1, 1 << 15) } else { 1 }
    }

    /// From the start of the block, as is the next.
    pub fn row_offset(index: usize) -> usize {
        offset_of!(Block, site_cache)
            + size_of::<Self>()
            + index / PANEL_ROWS * size_of::<Panel>()
            + index % PANEL_ROWS * 8
    }

    pub fn margin_offset(index: usize) -> usize {
        Self::row_offset(Self::rows().next_multiple_of(PANEL_ROWS)) + index * size_of::<Margin>()
    }

    /// The size of a block with the arrays.
    pub fn block_bytes() -> u64 {
        (Self::margin_offset(Memos::places()) as u64).next_multiple_of(PAGE)
    }

    /// # Safety
    /// The caller is the block's thread, and holds no other reference to the margin.
    pub unsafe fn margin(block: &Block, index: u16) -> &'static mut Margin {
        // SAFETY: indexes stay below `Memos::places`, and blocks stay mapped.
        unsafe { &mut *((block.address() + Self::margin_offset(index.into()) as u64) as *mut Margin) }
    }

    pub(super) fn recent(&self, site: u32, class: u32) -> &Cell<u32> {
        &self.recent[((site.wrapping_mul(Self::SPREAD) >> Self::SPREAD_SHIFT) + class) as usize % Self::RECENT]
    }

    pub fn clear(&self) {
        let bytes = Self::block_bytes() - offset_of!(Block, site_cache) as u64;
        // SAFETY: these are whole pages, in which zeros are valid.
        unsafe { memory::discard(self.recent.as_ptr() as u64, bytes) };
    }
}
