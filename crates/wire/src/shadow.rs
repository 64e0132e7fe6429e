//! The map from an address to its object. It is private to the process; the recorder reads it to scan for leaks.
//!
//! [`DIRECTORY`](crate::DIRECTORY) holds the address of a page table for each GiB, or zero. A page table holds the
//! address of a [`Leaf`] for each page, or zero. A leaf has a value for each granule:
//!
//! - With [`SMALL`] set, the value plus the low half of an address is that address's small cell, plus one.
//! - Otherwise it is the byte offset of an [`Extent`] from [`EXTENTS`](crate::EXTENTS). Extent 0 is no object.

use zerocopy::{FromBytes, Immutable};

pub const GRANULE: u64 = 8;
pub const GRANULES: usize = (crate::PAGE / GRANULE) as usize;
pub const TABLE_SHIFT: u32 = 30;
pub const DIRECTORY_ENTRIES: usize = 1 << (47 - TABLE_SHIFT);
pub const TABLE_ENTRIES: usize = 1 << (TABLE_SHIFT - 12);

pub const SMALL: u32 = 1;
/// Set in a page table's entry when every value of the leaf is the same and many pages share it.
pub const UNIFORM: u64 = 1;

#[derive(Clone, Copy, FromBytes, Immutable)]
#[repr(C)]
pub struct Leaf {
    pub values: [u32; GRANULES],
    /// Nonzero where a heap block starts. See [`MARK_SIZE`] and [`MARK_GENERATION_SHIFT`].
    pub marks: [u16; GRANULES],
}

/// These bits of a mark are the size of a small block plus one. All of them are set for a block with an extent.
pub const MARK_SIZE: u16 = 0x1fff;
/// Above the size are the low bits of the generation of the process that allocated the block.
pub const MARK_GENERATION_SHIFT: u32 = 13;

/// An object that is too large, or too oddly aligned, for small cells.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Extent {
    /// This plus an address is the address's cell.
    pub delta: u64,
    pub start: u64,
    pub size: u64,
    /// The leaf that the object's whole pages share, or zero. In a free extent, the next free one.
    pub uniform: u64,
}
