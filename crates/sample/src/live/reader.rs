//! Empties the rings, and puts their records in order.

use super::{Events, Limit};
use crate::perf::{Cursor, Endian, EventId, Header, Layouts, Record, Stamped, TimeOrder};
use memops_sys::perf::{self, Ring};
use rustc_hash::FxHashMap;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

const ROUND: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Reader {
    pub cpus: Vec<u32>,
    pub rings: Vec<Ring>,
    pub layouts: Layouts,
    /// The kind of event and the CPU behind each id.
    pub slots: FxHashMap<u64, (EventId, u32)>,
    /// For each thread, the id that it first used in each slot.
    speakers: FxHashMap<u32, FxHashMap<(EventId, u32), u64>>,
    order: TimeOrder,
    bytes: Vec<u8>,
    /// How long it read.
    pub duration: Duration,
}

impl Reader {
    pub fn new(cpus: Vec<u32>, rings: Vec<Ring>) -> Self {
        Self { cpus, rings, ..Self::default() }
    }

    /// Sends rounds of records until `stop` is closed or the limit is reached.
    pub fn read(&mut self, events: &Events, stop: BorrowedFd, limit: Option<Limit>, send: impl Fn(Vec<Stamped>)) {
        let started = Instant::now();
        loop {
            let left = limit.map_or(ROUND, |limit| limit.duration.saturating_sub(started.elapsed()));
            if left.is_zero() || perf::wait(&self.rings, stop, left.min(ROUND)) {
                break;
            }
            send(self.round());
        }
        events.sampling.iter().for_each(|event| _ = event.disable());
        self.duration = started.elapsed();
        limit.filter(|limit| self.duration >= limit.duration).inspect(|limit| (limit.reached)());
        send(self.round());
        send(self.order.finish());
        // A ring reports an overflow only with its next record, so the last one is known only to the events.
        let lost = events.sampling.iter().filter_map(|event| event.lost().ok()).sum();
        send(vec![Stamped { time: 0, tid: 0, id: 0, record: Record::Dropped(lost) }]);
    }

    fn round(&mut self) -> Vec<Stamped> {
        self.bytes.clear();
        self.rings.iter_mut().for_each(|ring| ring.drain(&mut self.bytes));
        let mut records = Cursor::new(&self.bytes, Endian::NATIVE);
        while let Some((header, body)) = Header::split(&mut records) {
            if let Some(stamped) = Stamped::parse(&self.layouts, header, body) {
                self.order.push(stamped);
            }
        }
        let mut round = self.order.end_round();
        round.retain(|stamped| !self.is_echo(stamped));
        round
    }

    /// A thread that starts during an attach may both inherit events and get its own, and then reports twice.
    fn is_echo(&mut self, stamped: &Stamped) -> bool {
        match (&stamped.record, self.slots.get(&stamped.id)) {
            (Record::Exit { .. }, _) => {
                self.speakers.remove(&stamped.tid);
                false
            }
            (Record::Sample(_), Some(&slot)) => {
                *self.speakers.entry(stamped.tid).or_default().entry(slot).or_insert(stamped.id) != stamped.id
            }
            _ => false,
        }
    }
}
