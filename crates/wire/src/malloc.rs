//! The allocator's own events.

use zerocopy::{FromBytes, Immutable};

#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Firing {
    pub tick: u64,
}
