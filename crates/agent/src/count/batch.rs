//! Taking the entries of the [log](super::log) through the cache model and the shadow, and [relaying](super::relay) them.
//!
//! Each step is a short loop over many of them, so the processor fetches what they need side by side, and has few
//! branches to guess.

use super::filter::MIXED;
use super::log::{Entry, MOST_ENTRIES, Word};
use super::model::{Clock, L1, LINE_SHIFT, LastLevel};
use super::relay::Outbox;
use super::{Access, Filter, ONCE, exact, general, heat, models_cache};
use crate::sync::Mutex;
use crate::thread::Thread;
use crate::{arch, segment, shadow};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{Counts, LargeAccess, PAGE, SmallAccess, shadow::SMALL};

const QUEUED_MISSES: usize = 128;
/// The recorder's core has had the lines of the rings last, so they are fetched this far ahead.
const BYTES_AHEAD: u64 = 2048;

static BATCH: Mutex<Batch> = Mutex::new(Batch {
    model: Model { first_level: Clock::EMPTY, queue: [Miss { line: 0, position: 0, record: 0 }; _], queued: 0 },
    mixed: [0; _],
    mixed_len: 0,
});

struct Batch {
    model: Model,
    /// The positions of the entries that have no cell yet.
    mixed: [u16; MOST_ENTRIES],
    mixed_len: usize,
}

struct Model {
    first_level: Clock,
    /// The lines that have yet to reach the last level.
    queue: [Miss; QUEUED_MISSES],
    queued: usize,
}

#[derive(Clone, Copy)]
struct Miss {
    line: u64,
    /// Of its entry, and of its record. One that has none yet has a number beyond them.
    position: u32,
    record: u32,
}

type Records = [LargeAccess; MOST_ENTRIES];

#[inline(never)]
pub fn count(thread: &mut Thread, entries: &mut [Entry]) {
    let (batch, filter, header) = (&mut *BATCH.lock(), &thread.block.public.filter, segment::header());
    // SAFETY: only the holder of the batch has outboxes.
    let (mut large, mut small) = unsafe {
        (Outbox::new(&header.large_ring, &header.tables.large), Outbox::new(&header.small_ring, &header.tables.small))
    };
    if !exact() {
        batch.choose(entries);
    } else if models_cache() {
        let misses = batch.sift::<LINE_SHIFT>(filter, entries, &mut large);
        batch.model.settle(entries, large.records);
        trace(thread, entries, misses);
    } else {
        batch.sift::<{ PAGE.ilog2() }>(filter, entries, &mut large);
    }
    batch.look_up(thread, entries, &mut large, &mut small);
    large.send();
    small.send();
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

impl Model {
    /// Takes an access that the filter does not cover. Returns its delta, which is mixed if its width varies.
    #[inline(always)]
    fn admit<const SHIFT: u32>(&mut self, filter: &Filter, entry: &mut Entry, position: usize, record: usize) -> u64 {
        let (unit, last) = (entry.address >> SHIFT, entry.address.wrapping_add(entry.word.bytes() - 1) >> SHIFT);
        let delta = shadow::page_delta(entry.address, MIXED);
        let own_delta = if entry.word.varying_bytes() == 0 { delta } else { MIXED };
        let miss = Miss {
            line: unit,
            position: position as u32,
            record: if own_delta == MIXED { u32::MAX } else { record as u32 },
        };
        if SHIFT == LINE_SHIFT {
            let slot = self.touch(filter, miss, &mut entry.word);
            filter.entry(unit).values.store(slot, Relaxed);
        }
        filter.admit_lightly(unit, SHIFT, delta);
        if SHIFT == LINE_SHIFT && last > unit {
            self.touch_more(filter, miss, last, &mut entry.word);
        }
        own_delta
    }

    /// Returns the line's slot.
    #[inline(always)]
    fn touch(&mut self, filter: &Filter, miss: Miss, word: &mut Word) -> u64 {
        let (slot, missed) = self.first_level.touch(miss.line, filter);
        if missed {
            LastLevel::of::<true>(miss.line);
            self.queue[self.queued % QUEUED_MISSES] = miss;
            self.queued += 1;
            word.add_misses(true, false);
        }
        slot
    }

    #[inline(never)]
    fn touch_more(&mut self, filter: &Filter, first: Miss, last: u64, word: &mut Word) {
        (first.line + 1..last + 1).for_each(|line| _ = self.touch(filter, Miss { line, ..first }, word));
    }

    #[inline(never)]
    fn settle(&mut self, entries: &mut [Entry], records: &mut Records) {
        for &Miss { line, position, record } in &self.queue[..core::mem::take(&mut self.queued)] {
            if LastLevel::of::<true>(line).touch() {
                entries[position as usize].word.add_misses(false, true);
                records.get_mut(record as usize).into_iter().for_each(|record| record.ll_misses += 1);
            }
        }
    }
}

impl Batch {
    /// Relays the entries whose cells the filter gives, and lists the others. Returns how many missed the first level.
    /// `SHIFT` is that of the filter's units.
    #[inline(never)]
    fn sift<const SHIFT: u32>(&mut self, filter: &Filter, entries: &mut [Entry], out: &mut Outbox<LargeAccess>) -> u64 {
        let (records, mut mixed, mut misses) = (&mut *out.records, 0, 0);
        for position in 0..entries.len() {
            let Entry { address, mut word } = entries[position];
            let unit = filter.entry(address >> SHIFT);
            let room = if SHIFT == LINE_SHIFT { word.room_in_line() } else { PAGE * word.room_in_line().min(1) };
            let delta = if address.wrapping_sub(unit.start.load(Relaxed)) < room {
                if SHIFT == LINE_SHIFT {
                    self.model.first_level.note_use(unit.values.load(Relaxed));
                }
                unit.delta.load(Relaxed)
            } else {
                core::hint::cold_path();
                if self.model.queued > QUEUED_MISSES - Word::MOST_LINES {
                    self.model.settle(entries, records);
                }
                let entry = &mut entries[position];
                let delta = match shadow::covers(address) {
                    true => self.model.admit::<SHIFT>(filter, entry, position, position - mixed),
                    false => MIXED.wrapping_sub(address),
                };
                word = entry.word;
                misses += word.counts().l1_misses;
                delta
            };
            let cell = address.wrapping_add(delta);
            // SAFETY: the two indexes add up to the position, which is in the log.
            let (record, listed) =
                unsafe { (records.get_unchecked_mut(position - mixed), self.mixed.get_unchecked_mut(mixed)) };
            // Both are stored, and only one list grows.
            (*record, *listed) = (word.at(cell), position as u16);
            mixed += usize::from(cell & MIXED != 0);
            arch::prefetch_to_write(core::ptr::from_mut(record) as u64 + BYTES_AHEAD);
        }
        (self.mixed_len, out.len) = (mixed, entries.len() - mixed);
        misses
    }

    /// Lists the entries that `light` mode wants, which are few. It has no filter.
    #[inline(never)]
    fn choose(&mut self, entries: &[Entry]) {
        let mut mixed = 0;
        for (position, entry) in (0..).zip(entries) {
            self.mixed[mixed] = position;
            mixed += usize::from(heat::wants(entry.word.site()));
        }
        self.mixed_len = mixed;
    }

    /// Relays the listed entries. The few whose width varies are counted here instead.
    #[inline(never)]
    fn look_up(
        &self,
        thread: &mut Thread,
        entries: &[Entry],
        large: &mut Outbox<LargeAccess>,
        small: &mut Outbox<SmallAccess>,
    ) {
        let listed = self.mixed[..self.mixed_len].iter().map(|&position| entries[usize::from(position)]);
        for Entry { address, word } in listed.filter(|entry| shadow::covers(entry.address)) {
            let leaf = shadow::leaf(address);
            let (value, counts @ Counts { l1_misses, ll_misses, .. }) = (leaf.value(address), word.counts());
            if word.varying_bytes() != 0 {
                core::hint::cold_path();
                general::add(thread, word.access(), address, word.varying_bytes(), value, counts);
            } else if value & SMALL != 0 {
                arch::prefetch_to_write(small.records.as_ptr().wrapping_add(small.len) as u64 + BYTES_AHEAD);
                small.push(SmallAccess::new(word.access().key(address, value), l1_misses, ll_misses));
            } else {
                thread.block.public.filter.complete(address, leaf);
                large.push(word.at(shadow::cell(value, address)));
            }
        }
    }
}
