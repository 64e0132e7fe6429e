//! A hash table for the records of a large program. A search reads one cache line, which can be fetched ahead.

use crate::arch;
use alloc::vec::Vec;

const VALUE_BITS: u32 = 23;
const FIRST_SLOTS: usize = 256;

/// From keys of 41 bits to values of 23. Where keys are hashes, one key may have several values.
pub struct Index {
    /// A key and its value plus one, or zero.
    slots: Vec<u64>,
    len: usize,
}

/// The low bits of a number, mixed into the high ones without loss.
#[derive(Clone, Copy)]
pub struct Key(u64);

impl Key {
    #[inline(always)]
    pub fn of(number: u64) -> Self {
        Self((number << VALUE_BITS).wrapping_mul(0x7f_4a7c_15f3_9cc1))
    }
}

impl Index {
    pub const fn new() -> Self {
        Self { slots: Vec::new(), len: 0 }
    }

    /// The order of homes is that of keys, so growing goes through both tables from one end to the other.
    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        (((key >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        arch::prefetch(self.slots.as_ptr().wrapping_add(self.home(key.0)) as u64);
    }

    /// The position of the first slot that is empty, or has the key and a value that `matches`.
    #[inline(always)]
    fn search(&self, Key(key): Key, matches: impl Fn(u32) -> bool) -> usize {
        let mut position = self.home(key);
        while let Some(&slot) = self.slots.get(position)
            && slot != 0
            && !((slot ^ key) >> VALUE_BITS == 0 && matches((slot - key - 1) as u32))
        {
            position = (position + 1) & (self.slots.len() - 1);
        }
        position
    }

    #[inline(always)]
    pub fn find(&self, key: Key, matches: impl Fn(u32) -> bool) -> Option<u32> {
        self.slots.get(self.search(key, matches)).filter(|&&slot| slot != 0).map(|slot| (slot - key.0 - 1) as u32)
    }

    pub fn get(&self, key: Key) -> Option<u32> {
        self.find(key, |_| true)
    }

    /// Gives a key its only value.
    pub fn set(&mut self, key: Key, value: u32) {
        self.store(key, value, true);
    }

    /// Gives a key one more value.
    pub fn add(&mut self, key: Key, value: u32) {
        self.store(key, value, false);
    }

    #[inline(always)]
    fn store(&mut self, key: Key, value: u32, replaces: bool) {
        assert!(value < (1 << VALUE_BITS) - 1);
        if self.len >= self.slots.len() / 8 * 5 {
            self.grow();
        }
        let position = self.search(key, |_| replaces);
        self.len += usize::from(self.slots[position] == 0);
        self.slots[position] = key.0 + u64::from(value) + 1;
    }

    #[cold]
    fn grow(&mut self) {
        // A fresh page that is read before it is written faults twice.
        let slots = core::iter::repeat_n(core::hint::black_box(0), (2 * self.slots.len()).max(FIRST_SLOTS)).collect();
        for slot in core::mem::replace(&mut self.slots, slots).into_iter().filter(|&slot| slot != 0) {
            let position = self.search(Key(slot >> VALUE_BITS << VALUE_BITS), |_| false);
            self.slots[position] = slot;
        }
    }
}
