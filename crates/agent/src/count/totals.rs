//! Events that are only counted by their stack.

use crate::arch::Frame;
use crate::thread::Thread;
use crate::{Map, new_map, segment};
use memops_wire::{Loss, Total, TotalKind};

pub struct Totals(Map<(TotalKind, u32), &'static mut Total>);

impl Totals {
    pub fn new() -> Self {
        Self(new_map())
    }
}

/// Counts an event of this weight at the stack whose innermost frame is `frame`.
pub fn add(thread: &mut Thread, kind: TotalKind, frame: Frame, weight: u64) {
    let stack = thread.unwinder.stack(frame);
    let totals = &mut thread.counters.totals.0;
    if let Some(total) = totals.get_mut(&(kind, stack)) {
        total.events += 1;
        total.sum = total.sum.saturating_add(weight);
    } else if let Some((_, total)) =
        segment::append(&segment::tables().totals, Total { kind: kind as u32, stack, events: 1, sum: weight })
    {
        totals.insert((kind, stack), total);
    } else {
        segment::report(Loss::Stacks);
    }
}
