//! What translated code keeps at hand for each site, at the end of the thread's block.

use super::filter::WAYS;
use super::memos::{Margin, Memo};
use crate::thread::Block;
use crate::{memory, segment};
use core::cell::Cell;
use core::mem::offset_of;
use memops_wire::PAGE;

/// The lattices that a site used last, as their distances from the thread's empty lattice.
type Row = [u64; WAYS as usize];

/// Three arrays of [`SiteCache::places`] follow it: the rows, the memos and their margins.
#[repr(C, align(4096))]
pub struct SiteCache {
    /// By a hash of site and class, the latest lattice of that pair, as an offset in the segment. Zero is no lattice.
    pub recent: [Cell<u32>; Self::RECENT],
}

impl SiteCache {
    pub const RECENT: usize = 16 << 10;

    /// How many sites can have a row, and how many a memo. The first place is for those that have none.
    pub fn places() -> usize {
        if super::exact() { (segment::tables().sites.capacity as usize / 16).clamp(1, u16::MAX.into()) } else { 1 }
    }

    /// From the start of the block, as are the next two.
    pub fn row_offset(index: usize) -> usize {
        offset_of!(Block, site_cache) + size_of::<Self>() + index * size_of::<Row>()
    }

    pub fn memo_offset(index: usize) -> usize {
        Self::row_offset(Self::places()) + index * size_of::<Memo>()
    }

    pub fn margin_offset(index: usize) -> usize {
        Self::memo_offset(Self::places()) + index * size_of::<Margin>()
    }

    /// The size of a block with the arrays.
    pub fn block_bytes() -> u64 {
        (Self::margin_offset(Self::places()) as u64).next_multiple_of(PAGE)
    }

    pub fn memo(block: &Block, index: u16) -> (&'static Memo, &'static Margin) {
        let [memo, margin] =
            [Self::memo_offset, Self::margin_offset].map(|offset| block.address() + offset(index.into()) as u64);
        // SAFETY: indexes stay below `places`, blocks stay mapped, and zeros are valid in both.
        unsafe { (&*(memo as *const Memo), &*(margin as *const Margin)) }
    }

    /// What a site adds to a class to index `recent`.
    pub fn spread(site: u32) -> u32 {
        site.wrapping_mul(0x9e37_79b1) >> 8
    }

    pub(super) fn recent(&self, site: u32, class: u32) -> &Cell<u32> {
        &self.recent[(Self::spread(site) + class) as usize % Self::RECENT]
    }

    pub fn clear(&self) {
        let bytes = Self::block_bytes() - offset_of!(Block, site_cache) as u64;
        // SAFETY: these are whole pages, in which zeros are valid.
        unsafe { memory::discard(self.recent.as_ptr() as u64, bytes) };
    }
}
