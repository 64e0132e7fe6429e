//! Accesses that are kept with their addresses: samples for sharing, and windows for advice.

use zerocopy::{FromBytes, Immutable};

/// A thread of the process, from the moment at which it has a second one. Record 0 is the first thread.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct ThreadRecord {
    /// The tick at which `creator`, a lower index, made it.
    pub created: u64,
    pub creator: u32,
    pub tid: u32,
    /// As the kernel has it, padded with zeros.
    pub name: [u8; 16],
}

/// One thread's accesses from one site to one address, in one life of the object there.
///
/// These are samples, so `accesses` is an estimate. A record ends when its thread creates or joins another.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C, align(64))]
pub struct LineUse {
    /// Zero in an empty record.
    pub address: u64,
    pub cell: u64,
    /// The ticks of the first and of the latest sample.
    pub first: u64,
    pub last: u64,
    /// What any thread did up to this tick is known to come before the first sample, by a join or a wake-up.
    pub ready: u64,
    /// Saturates.
    pub accesses: u32,
    /// How often the access took the line from another thread's modelled cache. Saturates.
    pub transfers: u32,
    pub site: u32,
    /// An index into the table of threads.
    pub thread: u32,
    /// Differs between two objects that start at one address, one after the other.
    pub life: u32,
    /// The bytes of the access, cut at the end of its 64-byte line. The site has the direction.
    pub width: u8,
    /// Nonzero once the record has ended.
    pub closed: u8,
    /// For each granule of the 128 aligned bytes around the address, whether a sample saw an object there.
    pub occupied: u16,
}

/// One access of a window. The site has the direction.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Traced {
    pub address: u64,
    pub cell: u64,
    pub site: u32,
    /// Saturates.
    pub bytes: u32,
}

/// Consecutive accesses of one thread, all that the cache model saw.
///
/// Windows open and close after numbers of first-level misses, unless they fill up first. So each part of the run is
/// represented as it misses.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Window {
    /// An index into the table of traced accesses.
    pub start: u32,
    /// Zero for a window that has been dropped.
    pub len: u32,
    /// The modelled misses in it, and the misses of the run that it stands for.
    pub misses: u64,
    pub weight: u64,
}
