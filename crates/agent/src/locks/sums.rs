//! One thread's counters, and the folding that keeps them few however many locks there are.

use crate::records::Records;
use crate::{Map, arch, mappings, new_map, recorder, segment, shadow};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::locks::{Kind, LockCounts, Measure, Sight, Subject, bucket};
use memops_wire::{MAPPED_CLASSES, Request, class_of};

/// A class with more locks than this is an array or a pool. The rest count as the first that their stack used.
const MOST_OFFSETS: u32 = 256;

/// One lock, as one call sees it.
#[derive(Clone, Copy)]
pub struct Target {
    pub subject: Subject,
    pub address: u64,
    pub stack: u32,
}

pub struct Sums {
    /// By subject, measure and detail.
    records: Records<(Subject, u32, u32), LockCounts, 2048>,
    /// The cells that have counters of their own, and how many of them each class has.
    cells: Map<u64, ()>,
    offsets: Map<u32, u32>,
    /// By class and stack.
    stand_ins: Map<(u32, u32), u64>,
}

/// Zero for the kinds whose instances are not told apart.
#[inline]
pub fn cell(address: u64, kind: Kind) -> u64 {
    match kind {
        Kind::Join | Kind::Arena => 0,
        _ => shadow::cell(shadow::leaf(address).value(address), address),
    }
}

pub fn is_shared(address: u64) -> bool {
    mappings::ALL.lock().at(address).is_some_and(|(_, area)| area.shared)
}

/// `None` when the table is full, which the recorder reports.
#[cold]
pub fn new_record(subject: Subject, measure: Measure, detail: u32) -> Option<&'static mut LockCounts> {
    let record = LockCounts { subject, measure: measure as u32, detail, ..LockCounts::default() };
    has_room().then(|| segment::append(&segment::tables().lock_counts, record))?.map(|(_, record)| record)
}

fn has_room() -> bool {
    let table = &segment::tables().lock_counts;
    table.len.load(Relaxed) < table.capacity
}

impl Sums {
    pub fn new() -> Self {
        Self { records: Records::new(), cells: new_map(), offsets: new_map(), stand_ins: new_map() }
    }

    pub fn target(&mut self, address: u64, kind: Kind, sight: Sight, stack: u32) -> Target {
        let cell = self.fold(cell(address, kind), stack);
        Target { subject: Subject { cell, kind: kind as u8, sight: sight as u8 }, address, stack }
    }

    fn fold(&mut self, cell: u64, stack: u32) -> u64 {
        if cell == 0 || self.cells.contains_key(&cell) || !has_room() {
            return cell;
        }
        let class = class_of(cell);
        let offsets = self.offsets.entry(class).or_default();
        if *offsets < MOST_OFFSETS {
            *offsets += 1;
        } else if let Some(&stand_in) = self.stand_ins.get(&(class, stack)) {
            return stand_in;
        } else {
            self.stand_ins.insert((class, stack), cell);
        }
        self.cells.insert(cell, ());
        if class < MAPPED_CLASSES && is_shared(cell) {
            recorder::ask(Request::SharedLock, [cell, 0]);
        }
        cell
    }

    /// Adds events that each took so many ticks, and returns how many there are now.
    pub fn add(&mut self, subject: Subject, measure: Measure, detail: u32, events: u64, ticks: u64) -> u64 {
        let hint = arch::hash(subject.cell ^ (measure as u64) << 60).wrapping_add(detail);
        let (key, key_of) = ((subject, measure as u32, detail), |it: &LockCounts| (it.subject, it.measure, it.detail));
        let Some(record) = self.records.get(key, hint, key_of, || new_record(subject, measure, detail)) else {
            return 0;
        };
        record.events = record.events.wrapping_add(events);
        record.ticks = record.ticks.saturating_add(ticks.saturating_mul(events));
        record.longest = record.longest.max(ticks);
        record.events
    }

    pub fn count(&mut self, subject: Subject, measure: Measure, detail: u32) -> u64 {
        self.add(subject, measure, detail, 1, 0)
    }

    pub fn uncount(&mut self, subject: Subject, measure: Measure, detail: u32) {
        self.add(subject, measure, detail, 1u64.wrapping_neg(), 0);
    }

    /// Adds durations under the first measure by their stack, and under the second by their length.
    pub fn add_timed(&mut self, subject: Subject, measures: [Measure; 2], stack: u32, events: u64, ticks: u64) {
        self.add(subject, measures[0], stack, events, ticks);
        self.add(subject, measures[1], bucket(ticks), events, ticks);
    }
}
