//! Windows of accesses, for advice on layouts.

use crate::process::ProcessNames;
use memops_profile::advice::Advice;

impl ProcessNames<'_> {
    pub fn advice(&self) -> Option<Advice> {
        None
    }
}
