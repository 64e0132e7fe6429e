//! Exact counts by offset, for small objects.

use super::{CHUNK, push};
use memops_sys::prefetch;
use memops_wire::{self as wire, Relayed, Slot, class_of};
use rustc_hash::FxHashMap;

const MOST_POINTS: u32 = (1 << 22) - 1;
const FIRST_PLACES: usize = 1024;

#[derive(Clone)]
pub struct Points {
    /// The first is none.
    all: Vec<Slot>,
    /// A hash table that can be fetched ahead. A place has some bits of a key's hash above its index, or is zero. A key
    /// that is used moves to its *home*, the first place that a search tries.
    places: Vec<u32>,
    /// By class and site, how many points they have. New points come in runs of one class.
    made: Vec<FxHashMap<u32, u32>>,
    most: u32,
}

/// A key's home in a table of this length, and the bits that its place has above the index.
#[inline(always)]
fn hash(key: u64, places: usize) -> (usize, u32) {
    let product = u128::from(key) * 0x9e37_79b9_7f4a_7c15;
    let hash = product as u64 ^ (product >> 64) as u64;
    ((hash >> 32) as usize & (places - 1), hash as u32 & !MOST_POINTS)
}

/// The access is to a small object.
#[inline(always)]
pub fn slot_of(access: &Relayed) -> Slot {
    let [l1_misses, ll_misses] = access.misses();
    Slot { key: u64::from(access.site()) << 32 | u64::from(access.cell as u32), accesses: 1, l1_misses, ll_misses }
}

#[inline(always)]
fn add(sum: &mut Slot, slot: Slot) {
    sum.accesses += slot.accesses;
    sum.l1_misses += slot.l1_misses;
    sum.ll_misses += slot.ll_misses;
}

impl Points {
    pub fn new(most: usize) -> Self {
        let (none, most) = (Slot { key: u64::MAX, ..Slot::default() }, most.min(MOST_POINTS as usize) as u32);
        Self { all: vec![none], places: vec![0; FIRST_PLACES], made: Vec::new(), most }
    }

    pub fn into_slots(mut self) -> Vec<Slot> {
        self.all.swap_remove(0);
        self.all
    }

    /// Finds the homes of these accesses, and starts to fetch them.
    #[inline(never)]
    pub fn expect(&self, accesses: &[Relayed]) -> [u32; CHUNK] {
        let mut homes = [0; CHUNK];
        for (home, access) in homes.iter_mut().zip(accesses) {
            *home = hash(slot_of(access).key, self.places.len()).0 as u32;
            prefetch(self.places.as_ptr().wrapping_add(*home as usize));
        }
        homes
    }

    /// Counts the accesses of a chunk whose keys are at home, and returns the others.
    #[inline(never)]
    pub fn add_at_home<'a>(&mut self, accesses: &'a mut [Relayed], homes: &mut [u32; CHUNK]) -> &'a [Relayed] {
        let (all, places, guesses) = (&mut self.all[..], &self.places[..], homes);
        for guess in &mut guesses[..accesses.len()] {
            *guess = places[*guess as usize] & MOST_POINTS;
            prefetch(all.as_ptr().wrapping_add(*guess as usize));
        }
        let mut left = 0;
        for (index, &guess) in guesses[..accesses.len()].iter().enumerate() {
            let slot = slot_of(&accesses[index]);
            match &mut all[guess as usize] {
                point if point.key == slot.key => add(point, slot),
                _ => (accesses[left], left) = (accesses[index], left + 1),
            }
        }
        &accesses[..left]
    }

    /// The first place from a home on that is empty or `matches`.
    #[inline(always)]
    fn search(&self, mut place: usize, matches: impl Fn(u32) -> bool) -> usize {
        while self.places[place] != 0 && !matches(self.places[place]) {
            place = (place + 1) & (self.places.len() - 1);
        }
        place
    }

    /// Counts an access, unless its site has too many other points in that class. Returns whether its point is new.
    pub fn add(&mut self, slot: Slot, is_static: bool) -> Option<bool> {
        let (home, tag) = hash(slot.key, self.places.len());
        let place = self.search(home, |it| it ^ tag <= MOST_POINTS && self.all[(it ^ tag) as usize].key == slot.key);
        let is_new = self.places[place] == 0;
        if is_new {
            let (wire::Point { site, cell, .. }, index) = (slot.point(), self.all.len() as u32);
            (index <= self.most).then_some(())?;
            let class = class_of(cell) as usize;
            self.made.resize_with(self.made.len().max(class + 1), Default::default);
            let made = self.made[class].entry(site).or_default();
            *made = Some(*made + 1).filter(|&made| made <= wire::points_allowed(is_static, index.into()))?;
            self.places[place] = tag | index;
            push(&mut self.all, slot, self.most as usize + 1);
        } else {
            add(&mut self.all[(self.places[place] ^ tag) as usize], slot);
        }
        self.places.swap(place, home);
        if self.all.len() > self.places.len() / 2 {
            self.grow();
        }
        Some(is_new)
    }

    #[cold]
    fn grow(&mut self) {
        let len = 4 * self.places.len();
        self.places.clear();
        self.places.resize(len, 0);
        for index in 1..self.all.len() {
            let (home, tag) = hash(self.all[index].key, len);
            let place = self.search(home, |_| false);
            self.places[place] = tag | index as u32;
        }
    }
}
