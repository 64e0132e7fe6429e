//! Windows of accesses, for advice on layouts.

use super::{Ids, Reader};
use crate::watcher::Watcher;
use memops_observed::advice::Advice;

pub fn collect(_: &Reader, _: &mut Ids, _: &Watcher) -> Option<Advice> {
    None
}
