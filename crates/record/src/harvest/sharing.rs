//! Cache lines that threads share.

use super::{Ids, Reader};
use crate::watcher::Watcher;
use memops_observed::sharing::Sharing;

pub fn collect(_: &Reader, _: &mut Ids, _: &Watcher) -> Option<Sharing> {
    None
}
