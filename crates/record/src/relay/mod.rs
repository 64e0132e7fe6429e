//! Counting the accesses that the agent relays from a young process, while that runs on.

mod counter;
mod lattices;
mod points;
#[cfg(test)]
mod tests;

pub use counter::Counted;

use crate::harvest::Reader;
use counter::Counter;
use memops_sys::shared;
use memops_wire::{Relayed, Ring, Table, Tables};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

/// Few enough to stay in the processor's first level, and enough for their cache misses to overlap.
const CHUNK: usize = 128;
/// The agent may be waiting for an answer meanwhile.
const MOST_AT_ONCE: u32 = 8 << 10;
/// The recorder polls, since a thread that the agent woke would often be put on the agent's own core.
const POLL: Duration = Duration::from_micros(700);

#[derive(Default)]
pub struct Relay {
    /// How long the next look can wait.
    pub pause: Duration,
    /// `None` once the agent has closed the rings and they are empty.
    counter: Option<Counter>,
    counted: Counted,
    large: Cursor,
    small: Cursor,
}

/// How many records have been taken from a ring. The program could overwrite the ring's own figure.
#[derive(Default)]
struct Cursor(u32);

impl Relay {
    pub fn new(layout: &Tables) -> Self {
        Self { pause: POLL, counter: Some(Counter::new(layout)), ..Self::default() }
    }

    /// Counts some of what is in the rings.
    pub fn take_some(&mut self, reader: &Reader) {
        let is_closed = reader.header().rings_closed.load(Acquire) != 0;
        self.pause = match self.take(reader, MOST_AT_ONCE) {
            0 => self.pause.max(POLL).saturating_mul(2),
            1..=MOST_AT_ONCE => POLL,
            _ => Duration::ZERO,
        };
        if is_closed
            && !self.pause.is_zero()
            && let Some(counter) = self.counter.take()
        {
            self.counted = counter.finish();
            discard(reader, &reader.layout.large);
            discard(reader, &reader.layout.small);
        }
    }

    /// The cells of static data that have been reached since the last call.
    pub fn new_statics(&mut self) -> Vec<u64> {
        self.counter.as_mut().map_or(Vec::new(), |counter| std::mem::take(&mut counter.new_statics))
    }

    /// Counts all that is in the rings.
    pub fn catch_up(&mut self, reader: &Reader) {
        self.take(reader, u32::MAX);
    }

    pub fn so_far(&self) -> Counted {
        self.counter.clone().map_or_else(|| self.counted.clone(), Counter::finish)
    }

    pub fn finish(self) -> Counted {
        self.counter.map_or(self.counted, Counter::finish)
    }

    /// Returns how many records were waiting in the fuller ring.
    fn take(&mut self, reader: &Reader, most: u32) -> u32 {
        let (header, layout, Some(counter)) = (reader.header(), &reader.layout, &mut self.counter) else { return 0 };
        let large = self.large.waiting(&header.large_ring, &layout.large);
        let small = self.small.waiting(&header.small_ring, &layout.small);
        if large.max(small) != 0 {
            // Read only now, these have all that the waiting records name.
            counter.add_sites(reader.records_from(|tables| &tables.sites, counter.known_sites()));
            counter.add_classes(reader.records_from(|tables| &tables.classes, counter.known_classes()));
        }
        self.large.take(reader, &header.large_ring, &layout.large, large.min(most), |chunk| counter.add_large(chunk));
        self.small.take(reader, &header.small_ring, &layout.small, small.min(most), |chunk| counter.add_small(chunk));
        large.max(small)
    }
}

fn discard<T: Relayed>(reader: &Reader, ring: &Table<T>) {
    reader.segment.discard(ring.offset, u64::from(Ring::len_in(ring)) * size_of::<T>() as u64);
}

impl Cursor {
    fn waiting<T: Relayed>(&mut self, ring: &Ring, table: &Table<T>) -> u32 {
        let written = ring.written.load(Acquire);
        if written.wrapping_sub(self.0) > Ring::len_in(table) {
            // The program has overwritten it, and the agent goes on from there.
            self.0 = written;
        }
        written.wrapping_sub(self.0)
    }

    fn take<T: Relayed>(
        &mut self,
        reader: &Reader,
        ring: &Ring,
        table: &Table<T>,
        count: u32,
        mut add: impl FnMut(&[T]),
    ) {
        let (len, end, mut chunk) = (Ring::len_in(table), self.0.wrapping_add(count), [T::new_zeroed(); CHUNK]);
        while self.0 != end {
            let start = self.0 % len;
            let chunk = &mut chunk[..CHUNK.min(end.wrapping_sub(self.0).min(len - start) as usize)];
            reader.segment.read(table.offset + u64::from(start) * size_of::<T>() as u64, chunk);
            add(chunk);
            self.0 = self.0.wrapping_add(chunk.len() as u32);
        }
        if ring.taken.swap(end, Release) != end {
            shared::wake(&ring.taken);
        }
    }
}
