//! The rings through which the agent passes the accesses of a young process to the recorder, which counts them.
//!
//! All are of sites whose width is fixed.

use crate::{Slot, Table};
use core::sync::atomic::AtomicU32;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How many records have gone into a ring and out of it, modulo 2^32. Each side writes its own cache line.
#[derive(FromBytes)]
#[repr(C, align(64))]
pub struct Ring {
    pub written: AtomicU32,
    pub padding: [u32; 15],
    /// A futex, on which the agent waits while the ring is full.
    pub taken: AtomicU32,
}

impl Ring {
    /// The agent may write this many records beyond the end, before it moves them to the start.
    pub const SPARE: usize = 512;

    /// How many of a table's records make its ring: a power of two.
    #[inline]
    pub fn len_in<T: Relayed>(table: &Table<T>) -> u32 {
        T::LONGEST_RING.min(1 << (table.capacity - Self::SPARE as u64).ilog2())
    }
}

pub trait Relayed: Copy + FromBytes {
    /// Some ten milliseconds' worth, since the recorder may have to wait for a processor.
    const LONGEST_RING: u32;
}

impl Relayed for LargeAccess {
    const LONGEST_RING: u32 = 512 << 10;
}

impl Relayed for SmallAccess {
    const LONGEST_RING: u32 = 256 << 10;
}

/// An access to a large object, or to none.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LargeAccess {
    pub cell: u64,
    /// The site, above a byte that means nothing.
    pub tag: u32,
    pub unused: u16,
    pub l1_misses: u8,
    pub ll_misses: u8,
}

impl LargeAccess {
    #[inline]
    pub fn new(site: u32, cell: u64) -> Self {
        Self { cell, tag: site << u8::BITS, ..Self::default() }
    }

    #[inline(always)]
    pub fn site(&self) -> u32 {
        self.tag >> u8::BITS
    }
}

/// An access to a small object: the key of its [`Slot`], with its misses where that has a width.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct SmallAccess(pub u64);

impl SmallAccess {
    const L1_SHIFT: u32 = 56;
    const LL_SHIFT: u32 = 60;

    #[inline(always)]
    pub fn new(key: u64, l1_misses: u64, ll_misses: u64) -> Self {
        Self(key | l1_misses << Self::L1_SHIFT | ll_misses << Self::LL_SHIFT)
    }

    #[inline(always)]
    pub fn slot(self) -> Slot {
        let (l1_misses, ll_misses) = (self.0 >> Self::L1_SHIFT & 0xf, self.0 >> Self::LL_SHIFT);
        Slot { key: self.0 % (1 << Slot::WIDTH_SHIFT), accesses: 1, l1_misses, ll_misses }
    }
}
