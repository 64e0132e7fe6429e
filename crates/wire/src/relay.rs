//! The ring through which the agent passes the accesses of a young process to the recorder, which counts them.

use crate::Table;
use core::sync::atomic::AtomicU32;
use zerocopy::{FromBytes, Immutable};

/// How many records have gone into the ring and out of it, modulo 2^32. Each side writes its own cache line.
#[derive(FromBytes)]
#[repr(C, align(64))]
pub struct Ring {
    pub written: AtomicU32,
    /// Nonzero when the log has ended in this process, so that the ring can be freed.
    pub closed: AtomicU32,
    pub padding: [u32; 14],
    /// A futex, on which the agent waits while the ring is full.
    pub taken: AtomicU32,
}

impl Ring {
    /// The agent may write this many records beyond the end, before it moves them to the start.
    pub const SPARE: usize = 512;
    /// Some ten milliseconds' worth, since the recorder may have to wait for a processor.
    const LONGEST: u32 = 512 << 10;

    /// How many of the table's records make the ring: a power of two.
    #[inline]
    pub fn len_in(table: &Table<Relayed>) -> u32 {
        Self::LONGEST.min(1 << (table.capacity - Self::SPARE as u64).ilog2())
    }
}

/// One access of a site whose width is fixed. One of site zero is none.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C, packed(4))]
pub struct Relayed {
    /// A cell, or [`Self::SMALL`] with a small cell plus one.
    pub cell: u64,
    /// The site, above a byte. If that has [`Self::MISSED`], it has the misses of each level in a half. Otherwise it
    /// means nothing.
    pub tag: u32,
}

impl Relayed {
    pub const SMALL: u64 = 1 << 63;
    pub const MISSED: u8 = 0x80;

    /// Each level has at most two misses.
    #[inline(always)]
    pub fn new(site: u32, cell: u64, [l1_misses, ll_misses]: [u64; 2]) -> Self {
        Self { cell, tag: site << u8::BITS | u32::from(Self::MISSED) | (l1_misses << 4 | ll_misses) as u32 }
    }

    #[inline(always)]
    pub fn site(&self) -> u32 {
        self.tag >> u8::BITS
    }

    /// Of the first level and of the last.
    #[inline(always)]
    pub fn misses(&self) -> [u64; 2] {
        let byte = u64::from(self.tag) & (self.tag as i8 >> 7) as u64;
        [byte >> 4 & 3, byte & 3]
    }
}
