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
use memops_wire::{PAGE, Relayed, Ring, Tables};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;
use zerocopy::FromZeros;

/// Few enough to stay in the processor's first level, and enough for their cache misses to overlap.
const CHUNK: usize = 128;
/// The agent may be waiting for an answer meanwhile.
const MOST_AT_ONCE: u32 = 16 << 10;
const MOST_BYTES_MADE: u64 = 512 << 10;
const RECORD_BYTES: u64 = size_of::<Relayed>() as u64;
/// The recorder polls, since a thread that the agent woke would often be put on the agent's own core.
const POLL: Duration = Duration::from_micros(700);

type Chunk = [Relayed; CHUNK];

#[derive(Default)]
pub struct Relay {
    /// How long the next look can wait.
    pub pause: Duration,
    /// `None` once the agent has closed the ring and it is empty.
    counter: Option<Counter>,
    counted: Counted,
    /// How many records have been taken. The program could overwrite the ring's own figure.
    taken: u32,
    /// How many bytes of the ring have pages.
    populated: u64,
}

impl Relay {
    pub fn new(layout: &Tables) -> Self {
        Self { pause: POLL, counter: Some(Counter::new(layout)), ..Self::default() }
    }

    /// Counts some of what is in the ring.
    pub fn take_some(&mut self, reader: &Reader) {
        let is_closed = reader.header().ring.closed.load(Acquire) != 0;
        self.make_pages(reader);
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
            reader.segment.discard(reader.layout.relayed.offset, ring_bytes(&reader.layout));
        }
    }

    /// The cells of static data that have been reached since the last call.
    pub fn new_statics(&mut self) -> Vec<u64> {
        self.counter.as_mut().map_or(Vec::new(), |counter| std::mem::take(&mut counter.new_statics))
    }

    /// Counts all that is in the ring.
    pub fn catch_up(&mut self, reader: &Reader) {
        self.take(reader, u32::MAX);
    }

    pub fn so_far(&self) -> Counted {
        self.counter.clone().map_or_else(|| self.counted.clone(), Counter::finish)
    }

    pub fn finish(self) -> Counted {
        self.counter.map_or(self.counted, Counter::finish)
    }

    /// Makes the ring's pages ahead of the program, which spares it that.
    fn make_pages(&mut self, reader: &Reader) {
        let used = u64::from(reader.header().ring.written.load(Acquire)) * RECORD_BYTES;
        let end = (2 * used).min(self.populated + MOST_BYTES_MADE).min(ring_bytes(&reader.layout)) / PAGE * PAGE;
        if end > self.populated && self.counter.is_some() {
            reader.segment.populate(reader.layout.relayed.offset + self.populated, end - self.populated);
            self.populated = end;
        }
    }

    /// Returns how many records were waiting.
    fn take(&mut self, reader: &Reader, most: u32) -> u32 {
        let (ring, table, Some(counter)) = (&reader.header().ring, &reader.layout.relayed, &mut self.counter) else {
            return 0;
        };
        let (len, written) = (Ring::len_in(table), ring.written.load(Acquire));
        if written.wrapping_sub(self.taken) > len {
            // The program has overwritten it, and the agent goes on from there.
            self.taken = written;
        }
        let waiting = written.wrapping_sub(self.taken);
        if waiting == 0 && ring.taken.load(Acquire) == self.taken {
            return 0;
        }
        // Read only now, these have all that the waiting records name.
        counter.add_sites(reader.records_from(|tables| &tables.sites, counter.known_sites()));
        counter.add_classes(reader.records_from(|tables| &tables.classes, counter.known_classes()));
        let (end, [mut chunk, mut room @ ..]) =
            (self.taken.wrapping_add(waiting.min(most)), <[Chunk; 3]>::new_zeroed());
        while self.taken != end {
            let start = self.taken % len;
            let chunk = &mut chunk[..CHUNK.min(end.wrapping_sub(self.taken).min(len - start) as usize)];
            reader.segment.read(table.offset + u64::from(start) * RECORD_BYTES, chunk);
            counter.add(chunk, &mut room);
            self.taken = self.taken.wrapping_add(chunk.len() as u32);
        }
        if ring.taken.swap(end, Release) != end {
            shared::wake(&ring.taken);
        }
        waiting
    }
}

fn ring_bytes(layout: &Tables) -> u64 {
    u64::from(Ring::len_in(&layout.relayed)) * RECORD_BYTES
}

/// Adds to a table of about `most` counters or fewer. One that turns out to be large gets much room at once, which
/// costs only where it is used, and spares the copies.
#[inline(always)]
fn push<T>(table: &mut Vec<T>, counter: T, most: usize) {
    const LARGE_BYTES: usize = 256 << 10;
    if size_of_val(&table[..]) == LARGE_BYTES {
        let _ = table.try_reserve_exact((64 * table.len()).min(most).saturating_sub(table.len()));
    }
    table.push(counter);
}
