//! A thread's own records in the segment, by key. Most uses find theirs with no search.

use crate::{Map, new_map, segment};
use alloc::vec;
use alloc::vec::Vec;
use core::hash::Hash;
use core::marker::PhantomData;
use hashbrown::hash_map::Entry;

pub struct Records<K, T, const RECENT: usize> {
    /// Offsets in the segment.
    all: Map<K, u32>,
    /// Some of them, by their users' hints. Zero is none.
    recent: Vec<u32>,
    record: PhantomData<T>,
}

impl<K: Hash + Eq, T: 'static, const RECENT: usize> Records<K, T, RECENT> {
    pub fn new() -> Self {
        Self { all: new_map(), recent: vec![0; RECENT], record: PhantomData }
    }

    /// The record for which `key_of` gives this key. If there is none, `append` adds one to the segment.
    #[inline(always)]
    pub fn get(
        &mut self,
        key: K,
        hint: u32,
        key_of: impl FnOnce(&T) -> K,
        append: impl FnOnce() -> Option<&'static mut T>,
    ) -> Option<&'static mut T> {
        let place = hint as usize % RECENT;
        self.at(place).filter(|record| key_of(record) == key).or_else(|| self.find(key, place, append))
    }

    #[cold]
    fn find(
        &mut self,
        key: K,
        place: usize,
        append: impl FnOnce() -> Option<&'static mut T>,
    ) -> Option<&'static mut T> {
        self.recent[place] = match self.all.entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(segment::offset_of(append()?)),
        };
        self.at(place)
    }

    #[inline(always)]
    fn at(&self, place: usize) -> Option<&'static mut T> {
        // SAFETY: an offset that is not zero is that of a record which `append` gave to this thread.
        (self.recent[place] != 0).then(|| unsafe { segment::at(self.recent[place]) })
    }
}
