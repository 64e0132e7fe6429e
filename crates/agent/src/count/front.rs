//! A thread's front table: the counts of the (site, small cell) pairs that it has used lately.
//!
//! A key has four slots, of which hot code tries only its *home*, so a key that is often found in another moves there.
//! What is displaced from all four goes on to the thread's points, in batches. The table grows while it is too small, so a
//! short-lived thread or process costs little.

use super::{Access, Counters};
use crate::{arch, segment};
use memops_wire::{Counts, Point, Slot};

/// A key's slots differ from its home in the low bits of their indexes.
pub const PLACES: usize = 4;
/// Translated code tells the agent of one in this many accesses that it finds away from home.
pub const STRAYS: u8 = 64;
const BATCH: u64 = 32;
const FIRST_SLOTS: u64 = 512;
const MOST_SLOTS: u64 = 128 << 10;

/// Stands in for the table until the first use, and when the segment has no room. Nothing matches its keys.
#[repr(align(128))]
struct NoTable([Slot; PLACES]);
static NO_TABLE: NoTable = NoTable([Slot { key: 0, accesses: 0, l1_misses: 0, ll_misses: 0 }; PLACES]);

#[repr(C)]
pub struct Front {
    pub address: u64,
    /// Turns a hash into the offset of a slot.
    pub mask: u32,
    slots: &'static mut [Slot],
    /// How many more slots may be displaced or moved before the table grows.
    patience: u64,
    /// Room for a batch of displaced slots, where the recorder sees them, and how much of it is used.
    displaced: &'static mut [Slot],
    waiting: usize,
    /// Counts that are on their way into the table, where the recorder sees them too.
    incoming: Option<&'static mut Slot>,
}

impl Front {
    pub fn new() -> Self {
        Self {
            address: NO_TABLE.0.as_ptr() as u64,
            mask: 0,
            slots: &mut [],
            patience: 0,
            displaced: &mut [],
            waiting: 0,
            incoming: None,
        }
    }

    fn home(&self, key: u64) -> usize {
        (arch::hash(key) & self.mask) as usize / size_of::<Slot>()
    }

    /// Starts to fetch a key's home.
    #[inline(always)]
    pub fn prefetch(&self, key: u64) {
        arch::prefetch(self.address + u64::from(arch::hash(key) & self.mask));
    }

    #[inline(always)]
    fn find(&self, key: u64) -> Option<usize> {
        let home = self.home(key);
        let places = self.slots.as_chunks::<PLACES>().0.get(home / PLACES)?;
        if places[home % PLACES].key == key {
            return Some(home);
        }
        places.iter().position(|slot| slot.key == key).map(|place| home / PLACES * PLACES + place)
    }
}

impl Counters {
    /// A slot has no room for transfers.
    #[inline(always)]
    pub(super) fn add_small(&mut self, key: u64, Counts { accesses, l1_misses, ll_misses, .. }: Counts) {
        match self.front.find(key).map(|index| &mut self.front.slots[index]) {
            Some(slot) => {
                slot.accesses += accesses;
                slot.l1_misses += l1_misses;
                slot.ll_misses += ll_misses;
            }
            None => self.admit(Slot { key, accesses, l1_misses, ll_misses }),
        }
    }

    /// As `add_small`, but with a large table the counts wait until the next call, while their place is fetched.
    #[inline(always)]
    pub(super) fn add_small_soon(&mut self, key: u64, Counts { accesses, l1_misses, ll_misses, .. }: Counts) {
        self.front.prefetch(key);
        let mut slot = Slot { key, accesses, l1_misses, ll_misses };
        if let Some(incoming) = &mut self.front.incoming {
            slot = core::mem::replace(incoming, slot);
        }
        if slot.key != 0 {
            self.add_small(slot.key, slot.point().counts);
        }
    }

    /// Counts an access, and leaves its key at home.
    pub(super) fn bring_home(&mut self, key: u64) {
        let mut slot = Slot { key, ..Slot::default() };
        if let Some(index) = self.front.find(key) {
            slot = core::mem::take(&mut self.front.slots[index]);
            self.front.patience = self.front.patience.saturating_sub(1);
        }
        self.admit(Slot { accesses: slot.accesses + 1, ..slot });
    }

    #[inline(never)]
    fn admit(&mut self, mut slot: Slot) {
        if self.front.patience == 0 {
            self.grow();
        }
        let home = self.front.home(slot.key);
        for index in (0..PLACES).map(|place| home ^ place) {
            if let Some(place) = self.front.slots.get_mut(index) {
                slot = core::mem::replace(place, slot);
            }
            if slot.key == 0 {
                return;
            }
        }
        self.front.patience -= 1;
        self.displace(slot);
    }

    /// The points are seldom in the processor's cache, and a batch lets it fetch several side by side.
    fn displace(&mut self, slot: Slot) {
        let Some(place) = self.front.displaced.get_mut(self.front.waiting) else { return self.write_back(slot) };
        *place = slot;
        self.front.waiting = (self.front.waiting + 1) % self.front.displaced.len();
        if self.front.waiting == 0 {
            self.points.prefetch(self.front.displaced.iter().map(Slot::point));
            for index in 0..self.front.displaced.len() {
                let slot = core::mem::take(&mut self.front.displaced[index]);
                self.write_back(slot);
            }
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
        let front = &mut self.front;
        if count > FIRST_SLOTS
            && front.displaced.is_empty()
            && let Some((_, [incoming, _, _, _, displaced @ ..])) =
                segment::append_many(table, PLACES as u64 + BATCH, |_| {})
        {
            // Tables stay aligned to a key's places.
            (front.incoming, front.displaced) = (Some(incoming), displaced);
        }
        (front.address, front.mask) = (slots.as_ptr() as u64, ((count - 1) * size_of::<Slot>() as u64) as u32);
        front.patience = count / 4;
        for slot in core::mem::replace(&mut front.slots, slots).iter_mut().filter(|slot| slot.key != 0) {
            self.admit(core::mem::take(slot));
        }
    }

    fn write_back(&mut self, slot: Slot) {
        let Point { cell, site, width, counts } = slot.point();
        let access = Access::of_site(site);
        self.add_point(access, cell, width.max(access.width.into()).into(), counts);
    }
}
