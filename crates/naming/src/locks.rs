//! Locks and waits.

use crate::process::ProcessNames;
use memops_profile::locks::Locks;

impl ProcessNames<'_> {
    pub fn locks(&self) -> Option<Locks> {
        None
    }
}
