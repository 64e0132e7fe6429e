//! The static variables and type names of all units together.

use super::index::{UnitIndex, name_hash};
use super::{EntryId, UnitId};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(crate) struct Catalog {
    statics: Vec<(u64, EntryId)>,
    thread_locals: Vec<(u64, EntryId)>,
    /// One copy of each record and typedef, by the hash of its unqualified name.
    names: Vec<(u32, EntryId)>,
}

impl Catalog {
    pub(super) fn new<'a>(units: impl Iterator<Item = (UnitId, &'a UnitIndex)>) -> Self {
        let mut catalog = Self::default();
        let mut seen = FxHashSet::default();
        for (unit, index) in units {
            let placed = |&(address, offset): &(u64, u32)| (address, EntryId { unit, offset });
            catalog.statics.extend(index.statics.iter().map(placed));
            catalog.thread_locals.extend(index.thread_locals.iter().map(placed));
            let fresh = index.names.iter().filter(|named| seen.insert(named.definition));
            catalog.names.extend(fresh.map(|named| (named.name, EntryId { unit, offset: named.offset })));
        }
        catalog.statics.sort_unstable();
        catalog.thread_locals.sort_unstable();
        catalog.names.sort_unstable();
        catalog
    }

    /// The variables that start last at or before `address`, with their address.
    pub fn variables_before(&self, address: u64, thread_local: bool) -> &[(u64, EntryId)] {
        let variables = if thread_local { &self.thread_locals } else { &self.statics };
        let before = &variables[..variables.partition_point(|variable| variable.0 <= address)];
        let start = before.last().map_or(0, |last| last.0);
        &before[before.partition_point(|variable| variable.0 < start)..]
    }

    /// The records and typedefs that may have this unqualified name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = EntryId> {
        let hash = name_hash(name.as_bytes());
        let rest = &self.names[self.names.partition_point(|named| named.0 < hash)..];
        rest.iter().take_while(move |named| named.0 == hash).map(|named| named.1)
    }

    pub fn all_named(&self) -> impl Iterator<Item = EntryId> {
        self.names.iter().map(|named| named.1)
    }
}
