//! The allocator's own events and memory.

use super::{Ids, Reader};
use crate::watcher::Watcher;
use memops_observed::malloc::Malloc;

pub fn collect(_: &Reader, _: &mut Ids, _: &Watcher) -> Option<Malloc> {
    None
}
