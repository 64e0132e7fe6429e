//! Cache lines that threads share.

use crate::process::ProcessNames;
use memops_profile::sharing::Sharing;

impl ProcessNames<'_> {
    pub fn sharing(&self) -> Option<Sharing> {
        None
    }
}
