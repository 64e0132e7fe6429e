//! The allocator's own events and memory.

#[derive(Clone, Debug, Default)]
pub struct Malloc {}
