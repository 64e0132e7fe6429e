//! The allocator's own events and memory.

use crate::{CallId, ClassId};
use memops_profile::malloc::{Allocator, Arena, Held, Ledger};

#[derive(Clone, Debug, Default)]
pub struct Malloc {
    pub allocator: Allocator,
    pub probes: bool,
    pub firings: Vec<Firing>,
    pub arenas: Vec<Arena>,
    pub ledger: Option<Ledger>,
    /// The free memory that each class of blocks keeps resident.
    pub held: Vec<(ClassId, Held)>,
}

/// One event, with the sums over it and the later ones of its name and stack that it stands for.
#[derive(Clone, Debug)]
pub struct Firing {
    pub name: String,
    pub time_ns: u64,
    pub tid: u32,
    pub arguments: Vec<Option<i64>>,
    pub stack: Option<CallId>,
    pub events: u64,
    pub grown_bytes: u64,
    pub returned_bytes: u64,
    pub wait_ns: u64,
}
