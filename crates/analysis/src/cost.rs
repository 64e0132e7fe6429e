//! Rough prices in nanoseconds, which rank findings of different kinds against each other. They predict nothing.

/// A miss that a later level serves.
pub const L1_MISS_NS: u64 = 4;
/// A line that moves from one core to another.
pub const TRANSFER_NS: u64 = 40;
/// One allocation and its release.
pub const ALLOCATION_NS: u64 = 30;
/// A byte that stays resident for nothing: its share of a page fault, and of the cache that it displaces.
pub const WASTED_BYTE_NS: u64 = 1;
