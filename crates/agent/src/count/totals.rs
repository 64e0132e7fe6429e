//! Events that are only counted by their stack.

use crate::arch::Frame;
use crate::thread::Thread;
use crate::{Map, new_map, segment};
use hashbrown::hash_map::Entry;
use memops_wire::{Loss, Total, TotalKind};

const RECENT: usize = 128;

pub struct Totals {
    /// Offsets in the segment.
    records: Map<(TotalKind, u32), u32>,
    /// Some of them, by the low bits of their stacks.
    recent: [u32; RECENT],
}

impl Totals {
    pub fn new() -> Self {
        Self { records: new_map(), recent: [0; RECENT] }
    }

    #[cold]
    fn find(&mut self, kind: TotalKind, stack: u32) -> Option<&'static mut Total> {
        let new = || segment::append(&segment::tables().totals, Total { kind: kind as u32, stack, events: 0, sum: 0 });
        let offset = match self.records.entry((kind, stack)) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(segment::offset_of(new()?.1)),
        };
        self.recent[stack as usize % RECENT] = offset;
        at(offset)
    }
}

fn at(offset: u32) -> Option<&'static mut Total> {
    // SAFETY: an offset that is not zero is that of one of this thread's records.
    (offset != 0).then(|| unsafe { segment::at(offset) })
}

/// Counts an event of this weight at the stack whose innermost frame is `frame`.
#[inline]
pub fn add(thread: &mut Thread, kind: TotalKind, frame: Frame, weight: u64) {
    let (stack, totals) = (thread.unwinder.stack(frame), &mut thread.counters.totals);
    let recent = at(totals.recent[stack as usize % RECENT]).filter(|it| (it.kind, it.stack) == (kind as u32, stack));
    let Some(total) = recent.or_else(|| totals.find(kind, stack)) else { return segment::report(Loss::Stacks) };
    total.events += 1;
    total.sum = total.sum.saturating_add(weight);
}
