//! What translated code keeps at hand for each site, at the end of the thread's block.

use super::filter::WAYS;
use super::memos::{Margin, Memos};
use crate::thread::Block;
use crate::{memory, segment};
use core::cell::Cell;
use core::mem::offset_of;
use memops_wire::PAGE;

/// The lattices that a site used last, as their distances from the thread's empty lattice.
type Row = [u64; WAYS as usize];

/// Two arrays follow it: the rows, and the margins of the thread's memos.
#[repr(C, align(4096))]
pub struct SiteCache {
    /// By a hash of site and class, the latest lattice of that pair, as an offset in the segment. Zero is no lattice.
    pub recent: [Cell<u32>; Self::RECENT],
}

impl SiteCache {
    pub const RECENT: usize = 16 << 10;

    /// How many sites can have a row. The first place is for those that have none.
    pub fn rows() -> usize {
        if super::exact() { (segment::tables().sites.capacity as usize / 16).clamp(1, u16::MAX.into()) } else { 1 }
    }

    /// From the start of the block, as is the next.
    pub fn row_offset(index: usize) -> usize {
        offset_of!(Block, site_cache) + size_of::<Self>() + index * size_of::<Row>()
    }

    pub fn margin_offset(index: usize) -> usize {
        Self::row_offset(Self::rows()) + index * size_of::<Margin>()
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
