//! Events that are only counted by their stack.

use crate::arch::Frame;
use crate::records::Records;
use crate::segment;
use crate::thread::Thread;
use memops_wire::{Loss, Total, TotalKind};

/// By kind and stack.
pub type Totals = Records<(u32, u32), Total, 128>;

/// Counts an event of this weight at the stack whose innermost frame is `frame`.
#[inline]
pub fn add(thread: &mut Thread, kind: TotalKind, frame: Frame, weight: u64) {
    let (kind, stack) = (kind as u32, thread.unwinder.stack(frame));
    let append = || Some(segment::append(&segment::tables().totals, Total { kind, stack, events: 0, sum: 0 })?.1);
    let total = thread.counters.totals.get((kind, stack), stack, |it| (it.kind, it.stack), append);
    let Some(total) = total else { return segment::report(Loss::Stacks) };
    total.events += 1;
    total.sum = total.sum.saturating_add(weight);
}
