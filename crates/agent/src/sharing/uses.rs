//! A thread's samples of its accesses, by address and site.
//!
//! Each entry of the filter counts down a random number of accesses to the next sample, which stands for them all. A
//! key has four places in the table, and the one with the fewest accesses gives way, so hot lines stay. The
//! table is seldom in the processor's cache, so each sample is fetched for and then waits for the next.

use super::lives;
use crate::count::{Access, FilterEntry, LINE_SHIFT};
use crate::thread::Thread;
use crate::{arch, segment, shadow};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{self as wire, LineUse, OFFSET_BITS, PAGE};

const FIRST_RECORDS: u64 = 256;
const MOST_RECORDS: u64 = 64 << 10;
const PLACES: usize = 4;
/// A line that just reaches the threshold has this many samples.
const SAMPLES: u32 = 16;
const USUAL_PERIOD: u32 = 62;
const LONGEST_PERIOD: u32 = 2048;
const SAMPLES_BETWEEN_NAMES: u32 = 1024;

pub struct Uses {
    records: &'static mut [LineUse],
    /// How many more records may be displaced before the table grows.
    patience: u64,
    random: u32,
    pub samples: u32,
    waiting: Option<Sample>,
}

/// `seen` is a record of this sample alone. With no accesses, it is a transfer between samples.
struct Sample {
    seen: LineUse,
    epoch: u64,
}

fn shortest_period() -> u32 {
    (segment::config().sharing_threshold / SAMPLES).clamp(1, USUAL_PERIOD)
}

/// Takes an access that came to the agent. `arrived` says that the line is new to the entry.
#[inline(always)]
pub fn on_access(
    thread: &mut Thread,
    entry: &FilterEntry,
    access: Access,
    bytes: [u64; 2],
    arrived: bool,
    taken: bool,
) {
    let (countdown, period) = (entry.countdown.load(Relaxed), u32::from(entry.period.load(Relaxed)));
    if period == 0 || (arrived && period > 2 * USUAL_PERIOD) {
        thread.uses.restart(entry, shortest_period());
    } else if countdown > 1 {
        entry.countdown.store(countdown - 1, Relaxed);
        if taken {
            let seen = LineUse { address: bytes[0], site: access.site, transfers: 1, ..LineUse::default() };
            exchange(thread, Some(Sample { seen, epoch: 0 }));
        }
    } else {
        thread.uses.restart(entry, shortest_period());
        sample(thread, access, bytes, period, taken);
    }
    if arrived {
        entry.take_use(true);
    }
}

#[inline(never)]
fn sample(thread: &mut Thread, access: Access, [address, bytes]: [u64; 2], weight: u32, taken: bool) {
    if thread.uses.samples.is_multiple_of(SAMPLES_BETWEEN_NAMES) {
        super::note_name(thread);
    }
    thread.uses.samples = thread.uses.samples.wrapping_add(1);
    if !thread.order.is_registered() || access.site == 0 || crate::count::paused() {
        return;
    }
    let (leaf, lineage, now) = (shadow::leaf(address), &thread.public().lineage, arch::ticks());
    let cell = shadow::cell(leaf.value(address), address);
    let life = match wire::class_of(cell) {
        ..wire::MAPPED_CLASSES => lives::of(address / PAGE * PAGE),
        wire::MAPPED_CLASSES..wire::OVERFLOW_CLASS => 0,
        _ => lives::of(address - cell % (1 << OFFSET_BITS)),
    };
    let line_bytes = 1 << LINE_SHIFT;
    let seen = LineUse {
        address,
        cell,
        first: now,
        last: now,
        ready: lineage.ready.load(Relaxed),
        accesses: weight,
        transfers: taken.into(),
        site: access.site,
        thread: lineage.number.load(Relaxed),
        life,
        width: bytes.min(line_bytes - address % line_bytes) as u8,
        closed: 0,
        occupied: leaf.occupied(address),
    };
    exchange(thread, Some(Sample { seen, epoch: lineage.epoch.load(Relaxed) }));
}

/// Records the sample that waits, if there is one.
pub fn settle(thread: &mut Thread) {
    exchange(thread, None);
}

#[inline(never)]
fn exchange(thread: &mut Thread, next: Option<Sample>) {
    let (filter, uses) = (&thread.public().filter, &mut thread.uses);
    if let Some(places) = next.as_ref().and_then(|next| uses.places(next.seen.address, next.seen.site)) {
        places.iter().for_each(|place| arch::prefetch(core::ptr::from_ref(place) as u64));
    }
    let Some(sample) = core::mem::replace(&mut uses.waiting, next) else { return };
    let Some(hot) = uses.add(&sample).map(|accesses| accesses / SAMPLES).filter(|&hot| hot > shortest_period()) else {
        return;
    };
    // With no cache model the entry is for a page, where a long period would hide the quieter lines.
    let line = sample.seen.address >> LINE_SHIFT;
    if crate::count::models_cache() && filter.entry(line).start.load(Relaxed) == line << LINE_SHIFT {
        uses.lengthen(filter.entry(line), hot.min(LONGEST_PERIOD));
    }
}

impl Uses {
    pub fn new() -> Self {
        Self { records: &mut [], patience: 0, random: 1, samples: 0, waiting: None }
    }

    /// Equal periods would fall on one instruction of a loop every time.
    fn draw(&mut self, mean: u32) -> u16 {
        self.random = self.random.wrapping_mul(0x915f_77f5).wrapping_add(1);
        1 + ((u64::from(self.random) * u64::from(2 * mean - 1)) >> 32) as u16
    }

    fn restart(&mut self, entry: &FilterEntry, mean: u32) {
        let period = self.draw(mean);
        entry.period.store(period, Relaxed);
        entry.countdown.store(period, Relaxed);
    }

    /// Gives a period that is under way another mean.
    fn lengthen(&mut self, entry: &FilterEntry, mean: u32) {
        let more = self.draw(mean).saturating_sub(entry.period.load(Relaxed));
        [&entry.period, &entry.countdown]
            .into_iter()
            .for_each(|count| count.store(count.load(Relaxed) + more, Relaxed));
    }

    fn places(&mut self, address: u64, site: u32) -> Option<&mut [LineUse; PLACES]> {
        let sets = self.records.as_chunks_mut().0;
        sets.get_mut(arch::hash(address ^ u64::from(site) << 44) as usize & sets.len().wrapping_sub(1))
    }

    fn open(&mut self, address: u64, site: u32) -> Option<&mut LineUse> {
        self.places(address, site)?.iter_mut().find(|old| (old.address, old.site, old.closed) == (address, site, 0))
    }

    /// Returns the accesses that a sample's record has now. A transfer counts only where samples have made a record.
    fn add(&mut self, &Sample { seen, epoch }: &Sample) -> Option<u32> {
        let record = match seen.accesses {
            0 => self.open(seen.address, seen.site)?,
            _ => self.record(LineUse { accesses: 0, transfers: 0, ..seen }, epoch)?,
        };
        // A long period was drawn for a hot key, and says little of another key that the sample happens to fall on.
        let weight = seen.accesses.min((record.accesses / 4).max(2 * USUAL_PERIOD));
        record.accesses = record.accesses.saturating_add(weight);
        record.transfers = record.transfers.saturating_add(seen.transfers);
        (record.width, record.last) = (record.width.max(seen.width), record.last.max(seen.last));
        record.occupied |= seen.occupied;
        (weight != 0).then_some(record.accesses)
    }

    /// The open record with the key of `new`, or else `new` in a place of its own.
    fn record(&mut self, new: LineUse, epoch: u64) -> Option<&mut LineUse> {
        if self.patience == 0 {
            self.grow();
        }
        if let Some(old) = self.open(new.address, new.site) {
            let goes_on = (old.thread, old.cell, old.life) == (new.thread, new.cell, new.life) && old.first >= epoch;
            if goes_on {
                return self.open(new.address, new.site);
            }
            old.closed = 1;
        }
        let weakest = self.places(new.address, new.site)?.iter_mut().min_by_key(|old| old.accesses)?;
        let displaced = core::mem::replace(weakest, new);
        self.patience -= u64::from(displaced.address != 0 && displaced.closed == 0);
        self.open(new.address, new.site)
    }

    fn grow(&mut self) {
        let (count, table) = ((self.records.len() as u64 * 4).max(FIRST_RECORDS), &segment::tables().line_uses);
        // Large tables leave the last of the room to threads that have none.
        let allowed =
            count == FIRST_RECORDS || (count <= MOST_RECORDS && table.len.load(Relaxed) < table.capacity / 4 * 3);
        let Some((_, records)) = allowed.then(|| segment::append_many(table, count, |_| {})).flatten() else {
            self.patience = u64::MAX;
            return;
        };
        self.patience = count / 8;
        for old in core::mem::replace(&mut self.records, records).iter_mut().filter(|old| old.address != 0) {
            let old = core::mem::take(old);
            if let Some(place) =
                self.places(old.address, old.site).and_then(|places| places.iter_mut().find(|place| place.address == 0))
            {
                *place = old;
            }
        }
    }
}
