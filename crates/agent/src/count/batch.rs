//! Counting the entries of the [log](super::log).
//!
//! Each step is a short loop over many of them, so the processor fetches what they need side by side, and has few
//! branches to guess. The first takes all through the cache model, and counts those that fall on the lattice that their
//! site used last. Each later step has fewer left.

use super::filter::MIXED;
use super::log::{Entry, MOST_ENTRIES, Word};
use super::model::{Clock, L1, LINE_SHIFT, LastLevel};
use super::{Access, Counters, Filter, ONCE, class_of, exact, general, heat, lattices, models_cache};
use crate::sync::Mutex;
use crate::thread::{Block, Thread};
use crate::{segment, shadow};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{self as wire, LastLattice, PAGE, Slot, shadow::SMALL};

const QUEUED_MISSES: usize = 128;

static BATCH: Mutex<Batch> = Mutex::new(Batch {
    model: Model { first_level: Clock::EMPTY, queue: [(0, 0); _], queued: 0 },
    small: List::EMPTY,
    large: List::EMPTY,
});

struct Batch {
    model: Model,
    /// In these, an entry's address has become its key in the front table, or its cell.
    small: List,
    large: List,
}

struct Model {
    first_level: Clock,
    /// The lines that have yet to reach the last level, each with the position of its entry among those left.
    queue: [(usize, u64); QUEUED_MISSES],
    queued: usize,
}

/// Entries that are not counted yet. A loop stores each at the end, and lengthens the list only for those that it keeps.
struct List {
    entries: [Entry; MOST_ENTRIES],
    len: usize,
}

impl List {
    const EMPTY: Self = Self { entries: [Entry::EMPTY; _], len: 0 };

    fn entries(&self) -> &[Entry] {
        &self.entries[..self.len]
    }

    #[inline(always)]
    fn at(&mut self, position: usize) -> &mut Entry {
        // SAFETY: a position counts entries of one batch that came before.
        unsafe { self.entries.get_unchecked_mut(position) }
    }

    /// Keeps the entries that `count` has not counted.
    #[inline(always)]
    fn try_each(&mut self, mut count: impl FnMut(Entry) -> bool) {
        let mut kept = 0;
        for position in 0..self.len {
            let entry = *self.at(position);
            *self.at(kept) = entry;
            kept += usize::from(!count(entry));
        }
        self.len = kept;
    }
}

#[inline(never)]
pub fn count(thread: &mut Thread, entries: &mut [Entry]) {
    let (batch, block) = (&mut *BATCH.lock(), thread.block);
    if exact() {
        let wire::Tables { sites, last_lattices, .. } = segment::tables();
        last_lattices.len.store(sites.len.load(Relaxed), Relaxed);
    }
    if !exact() {
        batch.choose(entries);
    } else if models_cache() {
        let misses = batch.sift::<LINE_SHIFT>(&block.public.filter, entries);
        batch.model.settle(&mut batch.large);
        trace(thread, entries, misses);
    } else {
        batch.sift::<{ PAGE.ilog2() }>(&block.public.filter, entries);
    }
    batch.split();
    batch.look_up(&thread.counters, &block.public.filter);
    batch.count_small(&mut thread.counters);
    batch.count_large(&mut thread.counters, block);
}

/// Counts an access that is too long for an entry.
pub fn count_long(thread: &mut Thread, access: Access, address: u64, bytes: u64) {
    let (first_level, filter, mut counts) = (&mut BATCH.lock().model.first_level, &thread.block.public.filter, ONCE);
    let lines = address >> LINE_SHIFT..(address.saturating_add(bytes - 1) >> LINE_SHIFT) + 1;
    for line in lines.take_while(|_| models_cache()).filter(|&line| first_level.touch(line, filter).1) {
        counts.l1_misses += 1;
        counts.ll_misses += u64::from(LastLevel::of::<true>(line).touch());
    }
    let (tracer, value) = (&mut thread.counters.tracer, shadow::leaf(address).value(address));
    if tracer.wants(counts.l1_misses) {
        tracer.add(access, [address, shadow::cell(value, address), bytes], counts.l1_misses);
    }
    general::add(thread, access, address, bytes, value, counts);
}

/// Passes the first level on, when the log ends.
pub fn hand_over(l1: &mut L1) {
    if models_cache() {
        l1.copy(&BATCH.lock().model.first_level);
    }
}

#[inline(never)]
fn trace(thread: &mut Thread, entries: &[Entry], misses: u64) {
    let tracer = &mut thread.counters.tracer;
    if tracer.is_open {
        for &Entry { address, word } in entries {
            let cell = shadow::cell(shadow::leaf(address).value(address), address);
            tracer.add(Access { width: 0, ..word.access() }, [address, cell, word.bytes()], word.counts().l1_misses);
        }
    } else if tracer.wants(misses) {
        tracer.open(&thread.block.public.filter);
    }
}

#[inline(always)]
fn last_lattice(all: *mut LastLattice, word: Word) -> &'static mut LastLattice {
    // SAFETY: the table has room for every site, and only the holder of the batch changes it.
    unsafe { &mut *all.cast::<u64>().add(word.four_times_site()).cast() }
}

impl Model {
    /// Takes an access that the filter does not cover, and leaves its entry at a position of the list.
    #[inline(always)]
    fn admit<const SHIFT: u32>(&mut self, filter: &Filter, entry: &mut Entry, left: &mut List, position: usize) {
        let (unit, last) = (entry.address >> SHIFT, entry.address.wrapping_add(entry.word.bytes() - 1) >> SHIFT);
        if SHIFT == LINE_SHIFT {
            if self.queued > QUEUED_MISSES - Word::MOST_LINES {
                self.settle(left);
            }
            let slot = self.touch(filter, unit, &mut entry.word, position);
            filter.entry(unit).values.store(slot, Relaxed);
        }
        let delta = filter.admit_lightly(unit, SHIFT, entry.address);
        if SHIFT == LINE_SHIFT && last > unit {
            self.touch_more(filter, unit + 1..last + 1, &mut entry.word, position);
        }
        *left.at(position) = Entry { address: entry.address.wrapping_add(delta), word: entry.word };
    }

    /// Returns the line's slot.
    #[inline(always)]
    fn touch(&mut self, filter: &Filter, line: u64, word: &mut Word, position: usize) -> u64 {
        let (slot, missed) = self.first_level.touch(line, filter);
        if missed {
            LastLevel::of::<true>(line);
            self.queue[self.queued % QUEUED_MISSES] = (position, line);
            self.queued += 1;
            word.add_misses(true, false);
        }
        slot
    }

    #[inline(never)]
    fn touch_more(&mut self, filter: &Filter, lines: core::ops::Range<u64>, word: &mut Word, position: usize) {
        lines.for_each(|line| _ = self.touch(filter, line, word, position));
    }

    #[inline(never)]
    fn settle(&mut self, left: &mut List) {
        for &(position, line) in &self.queue[..core::mem::take(&mut self.queued)] {
            left.at(position).word.add_misses(false, LastLevel::of::<true>(line).touch());
        }
    }
}

impl Batch {
    /// Leaves in `large` the entries that it cannot count, each with its cell, or its address and [`MIXED`]. Returns how
    /// many missed the first level. `SHIFT` is that of the filter's units.
    #[inline(never)]
    fn sift<const SHIFT: u32>(&mut self, filter: &Filter, entries: &mut [Entry]) -> u64 {
        let (last_lattices, mut left, mut misses) = (segment::start_of(&segment::tables().last_lattices), 0, 0);
        for entry in entries {
            let Entry { address, word } = *entry;
            let unit = filter.entry(address >> SHIFT);
            let room = if SHIFT == LINE_SHIFT { word.room_in_line() } else { PAGE };
            if address.wrapping_sub(unit.start.load(Relaxed)) >= room {
                core::hint::cold_path();
                if !shadow::covers(address) {
                    continue;
                }
                self.model.admit::<SHIFT>(filter, entry, &mut self.large, left);
                misses += entry.word.counts().l1_misses;
                left += 1;
                continue;
            }
            if SHIFT == LINE_SHIFT {
                self.model.first_level.note_use(unit.values.load(Relaxed));
            }
            let (cell, last) = (address.wrapping_add(unit.delta.load(Relaxed)), last_lattice(last_lattices, word));
            *self.large.at(left) = Entry { address: cell, word };
            let position = cell.wrapping_sub(last.first).wrapping_mul(last.inverse).rotate_right(last.lattice);
            let is_left = position >= last.len.into();
            last.accesses += u64::from(!is_left);
            left += usize::from(is_left);
        }
        self.large.len = left;
        misses
    }

    /// Does the same in `light` mode, which has no filter and wants few entries.
    #[inline(never)]
    fn choose(&mut self, entries: &[Entry]) {
        let mut left = 0;
        for &Entry { address, word } in entries {
            *self.large.at(left) = Entry { address: address | MIXED, word };
            left += usize::from(heat::wants(word.site()) & shadow::covers(address));
        }
        self.large.len = left;
    }

    /// Moves the entries that have no cell yet to `small`.
    #[inline(never)]
    fn split(&mut self) {
        let mut mixed = 0;
        self.large.try_each(|entry| {
            *self.small.at(mixed) = entry;
            mixed += usize::from(entry.address & MIXED != 0);
            entry.address & MIXED != 0
        });
        self.small.len = mixed;
    }

    /// Gives those their keys, or moves them back with their cells.
    #[inline(never)]
    fn look_up(&mut self, counters: &Counters, filter: &Filter) {
        let mut small = 0;
        for position in 0..self.small.len {
            let Entry { address, word } = *self.small.at(position);
            let (address, leaf) = (address ^ MIXED, shadow::leaf(address));
            let value = leaf.value(address);
            if value & SMALL != 0 {
                let key = word.varying_bytes() << Slot::WIDTH_SHIFT | word.access().key(address, value);
                counters.front.prefetch(key);
                *self.small.at(small) = Entry { address: key, word };
                small += 1;
            } else {
                filter.complete(address, leaf);
                *self.large.at(self.large.len) = Entry { address: shadow::cell(value, address), word };
                self.large.len += 1;
            }
        }
        self.small.len = small;
    }

    #[inline(never)]
    fn count_small(&mut self, counters: &mut Counters) {
        self.small.try_each(|entry| counters.front.count_at_home(entry.address, entry.word.has_misses()));
        self.small.entries().iter().for_each(|entry| counters.front.prefetch_others(entry.address));
        self.small.entries().iter().for_each(|entry| counters.add_stray(entry.address, entry.word.counts()));
    }

    #[inline(never)]
    fn count_large(&mut self, counters: &mut Counters, block: &Block) {
        let (last_lattices, at_hand) = (segment::start_of(&segment::tables().last_lattices), &block.site_cache);
        self.large.entries().iter().for_each(|entry| at_hand.prefetch(entry.word.site(), class_of(entry.address)));
        let remembers = exact();
        self.large.try_each(|Entry { address: cell, word }| {
            let lattice = at_hand.add_to_latest(word.access(), cell, word.counts());
            if let Some(lattice) = lattice.filter(|_| remembers) {
                lattices::remember(last_lattice(last_lattices, word), lattice);
            }
            lattice.is_some()
        });
        for entry in self.large.entries() {
            counters.lattices.prefetch(block, entry.word.site(), entry.address);
        }
        for &Entry { address: cell, word } in self.large.entries() {
            counters.add_large(block, word.access(), cell, word.bytes(), word.counts());
        }
    }
}
