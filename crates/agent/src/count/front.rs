//! A thread's front table: the counts of the (site, small cell) pairs that it has used lately.
//!
//! A key has two slots. What is displaced goes on to the thread's points. The table grows while it is too small, so a
//! short-lived thread or process costs little.

use super::{Access, Counters};
use crate::{arch, segment};
use memops_wire::{Counts, Point, Slot};

const FIRST_SLOTS: u64 = 512;
const MOST_SLOTS: u64 = 128 << 10;

/// Stands in for the table until the first use, and when the segment has no room. Nothing matches its keys.
#[repr(align(64))]
struct NoTable([Slot; 2]);
static NO_TABLE: NoTable = NoTable([Slot { key: 0, accesses: 0, l1_misses: 0, ll_misses: 0 }; 2]);

#[repr(C)]
pub struct Front {
    pub address: u64,
    /// Turns a hash into the offset of a slot.
    pub mask: u32,
    slots: &'static mut [Slot],
    /// How many more slots may be displaced before the table grows.
    patience: u64,
}

impl Front {
    pub fn new() -> Self {
        Self { address: NO_TABLE.0.as_ptr() as u64, mask: 0, slots: &mut [], patience: 0 }
    }

    fn home(&self, key: u64) -> usize {
        (arch::hash(key) & self.mask) as usize / size_of::<Slot>()
    }
}

impl Counters {
    /// A slot has no room for transfers.
    #[inline(always)]
    pub(super) fn add_small(&mut self, key: u64, Counts { accesses, l1_misses, ll_misses, .. }: Counts) {
        let home = self.front.home(key);
        let at_home = self.front.slots.get(home).is_some_and(|slot| slot.key == key);
        match self.front.slots.get_mut(home ^ usize::from(!at_home)).filter(|slot| slot.key == key) {
            Some(slot) => {
                slot.accesses += accesses;
                slot.l1_misses += l1_misses;
                slot.ll_misses += ll_misses;
            }
            None => self.admit(Slot { key, accesses, l1_misses, ll_misses }),
        }
    }

    #[cold]
    #[inline(never)]
    fn admit(&mut self, slot: Slot) {
        if self.front.patience == 0 {
            self.grow();
        }
        if self.front.slots.is_empty() {
            return self.write_back(slot);
        }
        let home = self.front.home(slot.key);
        let mut displaced = core::mem::replace(&mut self.front.slots[home], slot);
        if displaced.key != 0 {
            displaced = core::mem::replace(&mut self.front.slots[home ^ 1], displaced);
        }
        if displaced.key != 0 {
            self.front.patience -= 1;
            self.write_back(displaced);
        }
    }

    fn grow(&mut self) {
        let count = (self.front.slots.len() as u64 * 4).max(FIRST_SLOTS);
        let table = &segment::tables().slots;
        // Large tables leave the last of the room to threads that have none.
        let used = table.len.load(core::sync::atomic::Ordering::Relaxed);
        let allowed = count == FIRST_SLOTS || (count <= MOST_SLOTS && used < table.capacity / 4 * 3);
        let Some((_, slots)) = allowed.then(|| segment::append_many(table, count, |_| {})).flatten() else {
            self.front.patience = u64::MAX;
            return;
        };
        let mask = ((count - 1) * size_of::<Slot>() as u64) as u32;
        let old = core::mem::replace(
            &mut self.front,
            Front { address: slots.as_ptr() as u64, mask, slots, patience: count / 2 },
        );
        for slot in old.slots.iter_mut().filter(|slot| slot.key != 0) {
            self.admit(core::mem::take(slot));
        }
    }

    fn write_back(&mut self, slot: Slot) {
        let Point { cell, site, width, counts } = slot.point();
        let access = Access::of_site(site);
        self.add_point(access, cell, width.max(access.width.into()).into(), counts);
    }
}
