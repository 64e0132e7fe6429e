//! Locks and waits.

use crate::{CallId, Spot};
use memops_profile::locks::{OpenWait, Usage, Wait};

#[derive(Clone, Debug, Default)]
pub struct Locks {
    pub locks: Vec<Lock>,
    pub waits: Vec<Wait<CallId>>,
    pub open_waits: Vec<OpenWait<CallId>>,
}

/// The locks at one offset of one class.
#[derive(Clone, Debug)]
pub struct Lock {
    /// `None` for joins and for the allocator's locks.
    pub spot: Option<Spot>,
    /// For a lock on a stack or in a mapping: its address, or its place in a file that processes share.
    pub location: Option<String>,
    /// Calls that had the lock as their first argument.
    pub calls: Vec<CallId>,
    pub usage: Usage<CallId>,
}
