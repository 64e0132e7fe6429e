//! Locks and waits.

use zerocopy::{FromBytes, Immutable};

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct LockCounts {
    pub cell: u64,
}

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct LockStack {
    pub stack: u64,
}

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct LockWait {
    pub cell: u64,
}
