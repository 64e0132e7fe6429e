//! Locks and waits.

use super::{Ids, Reader};
use crate::watcher::Watcher;
use memops_observed::locks::Locks;

pub fn collect(_: &Reader, _: &mut Ids, _: &Watcher) -> Option<Locks> {
    None
}
