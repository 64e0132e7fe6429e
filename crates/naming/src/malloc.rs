//! The allocator's own events and memory.

use crate::process::ProcessNames;
use memops_profile::malloc::Malloc;

impl ProcessNames<'_> {
    pub fn malloc(&self) -> Option<Malloc> {
        None
    }
}
