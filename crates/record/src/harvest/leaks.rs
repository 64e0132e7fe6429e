//! The leak scan's groups, in an observation's ids.

use super::Ids;
use crate::leaks::Group;
use crate::watcher::Watcher;
use memops_observed::LeakGroup;

pub fn collect(ids: &mut Ids, watcher: &Watcher) -> Option<Vec<LeakGroup>> {
    let convert = |&Group { class, state, blocks, bytes, ref held_by }| {
        let held_by = held_by.iter().filter_map(|&cell| ids.spot(cell)).collect();
        Some(LeakGroup { class: ids.class(class)?, state, blocks, bytes, held_by })
    };
    Some(watcher.leaks.as_ref()?.iter().filter_map(convert).collect())
}
