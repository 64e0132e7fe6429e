//! The records of a segment's tables. Ids are indexes, and record 0 of `sites` and `calls` stands for "none".

use crate::numbered;
use core::sync::atomic::AtomicU64;
use zerocopy::{FromBytes, Immutable};

/// A place in the code that accesses memory.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, Immutable)]
#[repr(C)]
pub struct Site {
    pub pc: u64,
    /// The recorder's number for the module, or zero.
    pub module: u32,
    /// Zero when it varies from one access to the next.
    pub width: u16,
    pub operand: u8,
    /// [`READS`] and [`WRITES`], or [`GROUP`].
    pub direction: u8,
}

pub const READS: u8 = 1;
pub const WRITES: u8 = 2;
/// The site stands for several others, its [`Part`]s.
pub const GROUP: u8 = 4;

/// Each access of a group is one access of each of its parts, which are in a row. Its misses are those of the first.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Part {
    pub group: u32,
    pub site: u32,
    /// From the group's cell to the site's.
    pub distance: u32,
}

numbered! {
    Operand {
        Memory,
        StringSource,
        StringDestination,
        SystemCall,
        Argument0,
        Argument1,
        Argument2,
    }
}

/// A node in the tree of stacks.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Call {
    pub pc: u64,
    pub module: u32,
    pub caller: u32,
    /// The low bits of the function's address, which tell recursion.
    pub function: u32,
    /// Nonzero when `pc` is where a signal came, and not a return address.
    pub interrupted: u32,
}

/// A set of objects that share their counters.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Class {
    /// See [`ClassKind`].
    pub value: u64,
    pub owner: u32,
    pub kind: u32,
}

numbered! {
    ClassKind {
        /// Offsets are addresses. The first [`MAPPED_CLASSES`] classes are of this kind, and hold the high bits.
        Mapped,
        Stack,
        /// Accesses while counting is paused.
        Ignored,
        Overflow,
        /// Blocks of the size `value` from the stack `owner`.
        Heap,
        /// Blocks from the stack `owner` whose sizes round up to the power of two `value`.
        MixedHeap,
        /// The data of the module `owner`, from the address `value`.
        Static,
        /// Another name for the class `owner`, under which a large block gets a histogram.
        Histogram,
    }
}

/// A cell is a class and an offset in one word. An address is thereby a cell of a mapped class.
pub const OFFSET_BITS: u32 = 40;
pub const MAPPED_CLASSES: u32 = 1 << (47 - OFFSET_BITS);
/// Two more blocks of classes have addresses for offsets: the stacks' and the ignored ones. This is a block's shift.
pub const FOLDED_SHIFT: u32 = 47;
pub const OVERFLOW_CLASS: u32 = 3 * MAPPED_CLASSES;
/// Heap blocks whose stack found no room for a class.
pub const STACKLESS_CLASS: u32 = OVERFLOW_CLASS + 1;

#[inline]
pub fn class_of(cell: u64) -> u32 {
    (cell >> OFFSET_BITS) as u32
}

/// A small cell is a class and an offset in 32 bits. Objects of up to this size have them.
pub const SMALL_BYTES: u64 = 1 << SMALL_BITS;
pub const SMALL_BITS: u32 = 12;
pub const MAX_CLASSES: u32 = 1 << (32 - SMALL_BITS);

/// The small cell plus one of an address whose granule holds a small `value`.
#[inline(always)]
pub fn small_key(value: u32, address: u64) -> u32 {
    (address as u32).wrapping_add(value)
}

/// The cell for a small cell plus one.
pub fn cell_of_small(key: u32) -> u64 {
    let small = u64::from(key.wrapping_sub(1));
    (small >> SMALL_BITS << OFFSET_BITS) | (small % SMALL_BYTES)
}

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Counts {
    pub accesses: u64,
    pub l1_misses: u64,
    pub ll_misses: u64,
    pub transfers: u64,
}

/// An entry of a thread's front table: the latest counts of one site at one small cell.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Slot {
    /// From the top: the width of a site whose width varies, the site, and in the low half the small cell plus one.
    /// Zero when the slot is empty.
    pub key: u64,
    pub accesses: u64,
    pub l1_misses: u64,
    pub ll_misses: u64,
}

impl Slot {
    pub const WIDTH_SHIFT: u32 = 53;

    pub fn point(&self) -> Point {
        let Self { key, accesses, l1_misses, ll_misses } = *self;
        Point {
            cell: cell_of_small(key as u32),
            site: ((key % (1 << Self::WIDTH_SHIFT)) >> 32) as u32,
            width: (key >> Self::WIDTH_SHIFT) as u32,
            counts: Counts { accesses, l1_misses, ll_misses, transfers: 0 },
        }
    }
}

/// The counts of one site at one offset.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Point {
    pub cell: u64,
    pub site: u32,
    /// Zero unless the site's width varies.
    pub width: u32,
    pub counts: Counts,
}

/// How many points one site may have in one class, when the process has `all`.
#[inline]
pub fn points_allowed(is_static: bool, all: u64) -> u32 {
    match is_static {
        _ if all > 400_000 => 8,
        true => 1024,
        false => 64,
    }
}

/// How many offsets of one site in one class get a [`Lattice`] each.
pub const SINGLE_OFFSETS: u32 = 4;

#[inline]
pub fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// What gives one when it is multiplied by an odd number, modulo 2^64.
#[inline]
pub fn inverse_of(odd: u64) -> u64 {
    // Each round of Newton's method doubles the correct bits, of which an odd number's own square has three.
    (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))))
}

/// The counts of one site at evenly spaced offsets of one class.
///
/// A cell is among them when its distance from `first` has no bit of `low_bits` and, times `inverse`, is at most
/// `limit`. Multiplying by the inverse of the stride's odd part divides the multiples of it exactly, and sends every
/// other number above any limit, so one comparison checks the class, the range and the stride.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C, align(64))]
pub struct Lattice {
    pub first: u64,
    pub low_bits: u32,
    pub site: u32,
    pub inverse: u64,
    pub limit: u64,
    /// How far translated code may raise `limit` without leaving the class.
    pub reach: u64,
    pub counts: Counts,
    /// Zero for a single offset.
    pub stride: u64,
    pub min_width: u64,
    pub max_width: u64,
    /// The sum of the widths, for a site whose width varies.
    pub bytes: u64,
    /// The offset in the segment of the previous lattice of this site and class, or zero.
    pub previous: u32,
}

/// Addresses that one site has used lately, and its accesses to them that are in no [`Point`] or [`Lattice`] yet.
///
/// An address is covered when its distance from `start`, times `multiplier`, is below `limit`. Zeros cover no range.
#[derive(Debug, FromBytes)]
#[repr(C, align(32))]
pub struct Memo {
    pub start: AtomicU64,
    pub multiplier: AtomicU64,
    pub limit: AtomicU64,
    pub accesses: AtomicU64,
}

/// The record that a memo's accesses belong to.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct MemoUse {
    /// An index of the table of memos.
    pub memo: u32,
    /// The offset in the segment of a point's or a lattice's count of accesses.
    pub counter: u32,
}

pub const PLANE_BYTES: u64 = 64;

/// Part of a class's histogram: the accesses that are in no [`Point`] or [`Slot`].
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Plane {
    /// The cell of the first byte.
    pub cell: u64,
    /// For each byte, how many more reads and writes it had than the byte before. Signed.
    pub steps: [[u64; 2]; PLANE_BYTES as usize],
}

/// What one thread did to the blocks of one class. Live amounts are signed, since another thread may free a block.
///
/// The first change after a new peak copies the live amounts to the peak amounts. So those hold when `peak_epoch` is
/// the process's, and otherwise the live amounts are still those of the peak.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C, align(64))]
pub struct HeapStats {
    pub blocks: u64,
    pub bytes: u64,
    pub live_blocks: u64,
    pub live_bytes: u64,
    /// The times of frees less the times of allocations.
    pub ticks: u64,
    pub peak_epoch: u64,
    pub min_size: u64,
    pub max_size: u64,
    pub temporary_blocks: u64,
    pub peak_blocks: u64,
    pub peak_bytes: u64,
    pub reallocs: u64,
    pub realloc_moves: u64,
    pub realloc_moved_bytes: u64,
    pub class: u64,
}

/// Events of one kind from one stack in one thread.
#[derive(Clone, Copy, Debug, FromBytes, Immutable)]
#[repr(C)]
pub struct Total {
    pub kind: u32,
    pub stack: u32,
    pub events: u64,
    pub sum: u64,
}

numbered! {
    TotalKind {
        Copy,
        AdHoc,
        /// A free of what is no live block.
        BadFree,
        /// A histogram request for what is no live block.
        BadRequest,
    }
}
