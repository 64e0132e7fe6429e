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
use crate::{arch, shadow};
use core::mem::{offset_of, take};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{self as wire, PAGE, Relayed, shadow::SMALL};

const QUEUED_MISSES: usize = 128;
/// The recorder's core has had the lines of the ring last, so they are fetched this far ahead.
const BYTES_AHEAD: u64 = 2048;

static BATCH: Mutex<Batch> = Mutex::new(Batch {
    model: Model { first_level: Clock::EMPTY, queue: [Miss { line: 0, count: null_mut() }; _], queued: 0, misses: 0 },
    mixed: Positions::EMPTY,
    varying: Positions::EMPTY,
});

struct Batch {
    model: Model,
    /// The entries whose records have no cell yet, but the [place of their value](shadow::page_delta).
    /// In `light` mode, those that are to get a record.
    mixed: Positions,
    /// Those whose width varies, which are not relayed.
    varying: Positions,
}

struct Positions {
    all: [u16; MOST_ENTRIES],
    len: usize,
}

struct Model {
    first_level: Clock,
    /// The lines that have yet to reach the last level.
    queue: [Miss; QUEUED_MISSES],
    queued: usize,
    /// Of the first level, in this batch.
    misses: u64,
}

#[derive(Clone, Copy)]
struct Miss {
    line: u64,
    /// Where its record or its entry has the misses of the last level.
    count: *mut u8,
}

#[inline(never)]
pub fn count(thread: &mut Thread, entries: &mut [Entry]) {
    let (batch, filter) = (&mut *BATCH.lock(), &thread.block.public.filter);
    // SAFETY: only the holder of the batch has an outbox.
    let outbox = unsafe { Outbox::new() };
    if !exact() {
        let count = batch.choose(thread, entries, outbox.0);
        return outbox.send(count);
    }
    let records = &mut outbox.0[..entries.len()];
    if models_cache() {
        batch.sift::<LINE_SHIFT>(filter, entries, records);
        trace(thread, entries, take(&mut batch.model.misses));
    } else {
        batch.sift::<{ PAGE.ilog2() }>(filter, entries, records);
    }
    look_up(filter, batch.mixed.drain(), entries, records);
    batch.varying.drain().for_each(|position| count_varying(thread, entries[position]));
    outbox.send(entries.len());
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

impl Positions {
    const EMPTY: Self = Self { all: [0; _], len: 0 };

    /// It is stored either way, which leaves no branch to guess.
    #[inline(always)]
    fn push_if(&mut self, is_wanted: bool, position: usize) {
        self.all[self.len % MOST_ENTRIES] = position as u16;
        self.len += usize::from(is_wanted);
    }

    #[inline(always)]
    fn drain(&mut self) -> impl Iterator<Item = usize> {
        self.all[..take(&mut self.len)].iter().map(|&position| position.into())
    }
}

impl Model {
    /// Returns the line's slot, and one if it missed.
    #[inline(always)]
    fn touch(&mut self, filter: &Filter, miss: Miss) -> (u64, u64) {
        let (slot, missed) = self.first_level.touch(miss.line, filter);
        if missed {
            LastLevel::of::<true>(miss.line);
            self.queue[self.queued % QUEUED_MISSES] = miss;
            self.queued += 1;
        }
        (slot, missed.into())
    }

    /// Returns how many of the lines after the first missed.
    #[inline(never)]
    fn touch_more(&mut self, filter: &Filter, first: Miss, last: u64) -> u64 {
        (first.line + 1..last + 1).map(|line| self.touch(filter, Miss { line, ..first }).1).sum()
    }

    #[inline(never)]
    fn settle(&mut self) {
        for &Miss { line, count } in &self.queue[..take(&mut self.queued)] {
            // SAFETY: the promise of the caller of [`Batch::admit`].
            unsafe { *count += u8::from(LastLevel::of::<true>(line).touch()) };
        }
    }
}

impl Batch {
    /// Gives each entry its record, by the filter. `SHIFT` is that of the filter's units.
    #[inline(never)]
    fn sift<const SHIFT: u32>(&mut self, filter: &Filter, entries: &mut [Entry], records: &mut [Relayed]) {
        let (count, mut mixed) = (entries.len().min(records.len()).min(MOST_ENTRIES), 0);
        let (entries, records) = (entries.as_mut_ptr(), records.as_mut_ptr());
        for position in 0..count {
            // SAFETY: the position is in both slices, `mixed` is no higher, and the queue is settled at the end.
            unsafe {
                let (entry, record) = (entries.add(position), records.add(position));
                let Entry { address, word } = *entry;
                let unit = filter.entry(address >> SHIFT);
                let room = if SHIFT == LINE_SHIFT { word.room_in_line() } else { PAGE * word.room_in_line().min(1) };
                let relayed @ Relayed { cell, .. } = if address.wrapping_sub(unit.start.load(Relaxed)) < room {
                    if SHIFT == LINE_SHIFT {
                        self.model.first_level.note_use(unit.values.load(Relaxed));
                    }
                    word.at(address.wrapping_add(unit.delta.load(Relaxed)))
                } else {
                    core::hint::cold_path();
                    let (cell, tag) = self.admit::<SHIFT>(filter, position, entry, record);
                    Relayed { cell, tag }
                };
                *record = relayed;
                arch::prefetch_to_write(record as u64 + BYTES_AHEAD);
                *self.mixed.all.get_unchecked_mut(mixed) = position as u16;
                mixed += usize::from(cell & MIXED != 0);
            }
        }
        self.mixed.len = mixed;
        self.model.settle();
    }

    /// Takes an access that the filter does not cover, and returns the cell and the tag for its record.
    ///
    /// # Safety
    /// Both pointers stay valid until the queue is settled.
    #[inline(never)]
    unsafe fn admit<const SHIFT: u32>(
        &mut self,
        filter: &Filter,
        position: usize,
        entry: *mut Entry,
        record: *mut Relayed,
    ) -> (u64, u32) {
        // SAFETY: the caller's promise.
        let (Entry { address, word }, own) = unsafe { (*entry, &raw mut (*entry).word) };
        if !shadow::covers(address) {
            return (0, 0);
        }
        let (model, unit, delta) = (&mut self.model, address >> SHIFT, shadow::page_delta(address, MIXED));
        let (varies, mut misses) = (word.varying_bytes() != 0, 0);
        if SHIFT == LINE_SHIFT {
            if model.queued > QUEUED_MISSES - Word::MOST_LINES {
                model.settle();
            }
            let in_record = record.cast::<u8>().wrapping_add(offset_of!(Relayed, tag));
            let miss = Miss { line: unit, count: if varies { Word::ll_misses(own) } else { in_record } };
            let slot;
            (slot, misses) = model.touch(filter, miss);
            filter.entry(unit).values.store(slot, Relaxed);
            filter.admit_lightly(unit, SHIFT, delta);
            if address % (1 << LINE_SHIFT) >= word.room_in_line() {
                misses += model.touch_more(filter, miss, (address + word.bytes() - 1) >> LINE_SHIFT);
            }
            model.misses += misses;
            // SAFETY: as above.
            unsafe { *own = word.with_l1_misses(misses) };
        } else {
            filter.admit_lightly(unit, SHIFT, delta);
        }
        if varies {
            self.varying.push_if(true, position);
            return (0, 0);
        }
        let Relayed { cell, tag } = Relayed::new(word.site(), address.wrapping_add(delta), [misses, 0]);
        (cell, tag)
    }

    /// Makes records of the entries that `light` mode wants, which are few, and returns how many. It has no filter.
    #[inline(never)]
    fn choose(&mut self, thread: &mut Thread, entries: &[Entry], records: &mut [Relayed]) -> usize {
        for (position, entry) in entries.iter().enumerate() {
            self.mixed.push_if(heat::wants(entry.word.site()) & shadow::covers(entry.address), position);
        }
        let mut count = 0;
        for entry @ Entry { address, word } in self.mixed.drain().map(|position| entries[position]) {
            if word.varying_bytes() != 0 {
                count_varying(thread, entry);
            } else {
                records[count] = word.at(relayed_cell(shadow::leaf(address).value(address), address));
                count += 1;
            }
        }
        count
    }
}

/// For an address whose granule holds `value`.
#[inline(always)]
fn relayed_cell(value: u32, address: u64) -> u64 {
    match value & SMALL {
        0 => shadow::cell(value, address),
        _ => Relayed::SMALL | u64::from(wire::small_key(value, address)),
    }
}

/// Gives mixed records their cells.
#[inline(never)]
fn look_up(filter: &Filter, mixed: impl Iterator<Item = usize>, entries: &[Entry], records: &mut [Relayed]) {
    for position in mixed {
        let (address, record) = (entries[position].address, &mut records[position]);
        // SAFETY: the filter's deltas come from `page_delta`, and the recorder only reads the ring until it is closed.
        let value = unsafe { shadow::value_at(record.cell) };
        if value & SMALL == 0 {
            core::hint::cold_path();
            filter.complete(address);
        }
        record.cell = relayed_cell(value, address);
    }
}

#[inline(never)]
fn count_varying(thread: &mut Thread, Entry { address, word }: Entry) {
    let value = shadow::leaf(address).value(address);
    general::add(thread, word.access(), address, word.varying_bytes(), value, word.counts());
}
