//! Which entries describe a type that another describes too. Each unit has its own copy of a header's types, and a later
//! run reads only one.

use crate::dwarf::EntryId;
use crate::store::Slot;
use std::sync::{Mutex, PoisonError};
use zerocopy::{FromBytes, IntoBytes};

/// An entry, and the one to read in its place.
type Row = [EntryId; 2];

pub(crate) struct Copies {
    slot: Slot,
    /// Sorted.
    old: &'static [Row],
    new: Mutex<Vec<Row>>,
}

impl Copies {
    pub fn load(slot: Slot) -> Self {
        let old = slot.get().and_then(|bytes| <[Row]>::ref_from_bytes(bytes).ok()).unwrap_or_default();
        Self { slot, old, new: Mutex::default() }
    }

    pub fn original(&self, copy: EntryId) -> Option<EntryId> {
        self.old.binary_search_by_key(&copy, |row| row[0]).ok().map(|at| self.old[at][1])
    }

    pub fn add(&self, copy: EntryId, original: EntryId) {
        self.new.lock().unwrap_or_else(PoisonError::into_inner).push([copy, original]);
    }

    pub fn save(&self) {
        let mut rows = std::mem::take(&mut *self.new.lock().unwrap_or_else(PoisonError::into_inner));
        if !rows.is_empty() {
            rows.extend(self.old);
            rows.sort();
            rows.dedup_by_key(|row| row[0]);
            self.slot.put(rows.as_bytes());
        }
    }
}
