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
use core::hint::select_unpredictable;
use core::mem::offset_of;
use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{Counts, LargeAccess, PAGE, SmallAccess, shadow::SMALL};

const QUEUED_MISSES: usize = 128;
/// The recorder's core has had the lines of the rings last, so they are fetched this far ahead.
const BYTES_AHEAD: u64 = 2048;

static BATCH: Mutex<Batch> = Mutex::new(Batch {
    model: Model { first_level: Clock::EMPTY, queue: [Miss { line: 0, count: null_mut() }; _], queued: 0, misses: 0 },
    mixed: [null_mut(); _],
    mixed_len: 0,
});

/// Its pointers lead to the entries and the records of the batch that is being counted.
struct Batch {
    model: Model,
    /// The entries that have no cell yet.
    mixed: [*mut Entry; MOST_ENTRIES],
    mixed_len: usize,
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
    /// The misses of the last level in its record, or in its entry if that has no record yet.
    count: *mut u8,
}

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
        batch.sift::<LINE_SHIFT>(filter, entries, &mut large);
        trace(thread, entries, core::mem::take(&mut batch.model.misses));
    } else {
        batch.sift::<{ PAGE.ilog2() }>(filter, entries, &mut large);
    }
    batch.look_up(thread, &mut large, &mut small);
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
    /// Takes an access that the filter does not cover. Returns its cell, which is mixed if its width varies.
    ///
    /// # Safety
    /// Both pointers stay valid until the queue is settled.
    #[inline(never)]
    unsafe fn admit<const SHIFT: u32>(&mut self, filter: &Filter, entry: *mut Entry, record: *mut LargeAccess) -> u64 {
        // SAFETY: the caller's promise.
        let (Entry { address, word }, own) = unsafe { (*entry, &raw mut (*entry).word) };
        if !shadow::covers(address) {
            // SAFETY: as above.
            unsafe { *entry = Entry::EMPTY };
            return 0;
        }
        let (unit, delta) = (address >> SHIFT, shadow::page_delta(address, MIXED));
        let cell = address.wrapping_add(if word.varying_bytes() == 0 { delta } else { MIXED });
        if SHIFT != LINE_SHIFT {
            filter.admit_lightly(unit, SHIFT, delta);
            return cell;
        }
        if self.queued > QUEUED_MISSES - Word::MOST_LINES {
            self.settle();
        }
        let counted = select_unpredictable(cell & MIXED == 0, record.cast::<u8>(), entry.cast());
        let miss = Miss { line: unit, count: counted.wrapping_add(offset_of!(LargeAccess, ll_misses)) };
        let (slot, mut misses) = self.touch(filter, miss);
        filter.entry(unit).values.store(slot, Relaxed);
        filter.admit_lightly(unit, SHIFT, delta);
        if address % (1 << LINE_SHIFT) >= word.room_in_line() {
            misses += self.touch_more(filter, miss, (address + word.bytes() - 1) >> LINE_SHIFT);
        }
        self.misses += misses;
        // SAFETY: as above.
        unsafe { *own = word.with_l1_misses(misses) };
        cell
    }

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
        for &Miss { line, count } in &self.queue[..core::mem::take(&mut self.queued)] {
            // SAFETY: the promise of `admit`'s caller.
            unsafe { *count += u8::from(LastLevel::of::<true>(line).touch()) };
        }
    }
}

impl Batch {
    /// Relays the entries whose cells the filter gives, and lists the others. `SHIFT` is that of the filter's units.
    #[inline(never)]
    fn sift<const SHIFT: u32>(&mut self, filter: &Filter, entries: &mut [Entry], out: &mut Outbox<LargeAccess>) {
        let (records, mixed) = (out.records.as_mut_ptr(), self.mixed.as_mut_ptr());
        let (mut record, mut listed, Range { start: mut entry, end }) = (records, mixed, entries.as_mut_ptr_range());
        // SAFETY: each entry adds to one of two lists, which are as long as the log. The queue is settled at the end.
        unsafe {
            while entry != end {
                let Entry { address, mut word } = *entry;
                let unit = filter.entry(address >> SHIFT);
                let room = if SHIFT == LINE_SHIFT { word.room_in_line() } else { PAGE * word.room_in_line().min(1) };
                let cell = if address.wrapping_sub(unit.start.load(Relaxed)) < room {
                    if SHIFT == LINE_SHIFT {
                        self.model.first_level.note_use(unit.values.load(Relaxed));
                    }
                    address.wrapping_add(unit.delta.load(Relaxed))
                } else {
                    core::hint::cold_path();
                    let cell = self.model.admit::<SHIFT>(filter, entry, record);
                    word = (*entry).word;
                    cell
                };
                // Both are stored, and only one list grows.
                (*record, *listed) = (word.at(cell), entry);
                arch::prefetch_to_write(record as u64 + BYTES_AHEAD);
                let is_mixed = usize::from(cell & MIXED != 0);
                (record, listed, entry) = (record.add(1).sub(is_mixed), listed.add(is_mixed), entry.add(1));
            }
            (self.mixed_len, out.len) = (listed.offset_from_unsigned(mixed), record.offset_from_unsigned(records));
        }
        self.model.settle();
    }

    /// Lists the entries that `light` mode wants, which are few. It has no filter.
    #[inline(never)]
    fn choose(&mut self, entries: &mut [Entry]) {
        let mut mixed = 0;
        for entry in entries {
            let is_wanted = heat::wants(entry.word.site()) & shadow::covers(entry.address);
            self.mixed[mixed] = entry;
            mixed += usize::from(is_wanted);
        }
        self.mixed_len = mixed;
    }

    /// Relays the listed entries.
    #[inline(never)]
    fn look_up(&self, thread: &mut Thread, large: &mut Outbox<LargeAccess>, small: &mut Outbox<SmallAccess>) {
        let mut len = 0;
        for &entry in &self.mixed[..self.mixed_len] {
            // SAFETY: the list is of this batch.
            let entry @ Entry { address, word } = unsafe { *entry };
            let value = shadow::leaf(address).value(address);
            if (value & SMALL != 0) & (word.varying_bytes() == 0) {
                let (Counts { l1_misses, ll_misses, .. }, record) =
                    (word.counts(), &mut small.records[len % MOST_ENTRIES]);
                *record = SmallAccess::new(word.access().key(address, value), l1_misses, ll_misses);
                arch::prefetch_to_write(core::ptr::from_mut(record) as u64 + BYTES_AHEAD);
                len += 1;
            } else {
                count_other(thread, entry, value, large);
            }
        }
        small.len = len;
    }
}

/// Relays a listed entry whose object is large. The few whose width varies are counted here instead.
#[inline(never)]
fn count_other(thread: &mut Thread, Entry { address, word }: Entry, value: u32, large: &mut Outbox<LargeAccess>) {
    if word.varying_bytes() != 0 {
        general::add(thread, word.access(), address, word.varying_bytes(), value, word.counts());
    } else {
        thread.block.public.filter.complete(address, shadow::leaf(address));
        large.push(word.at(shadow::cell(value, address)));
    }
}
