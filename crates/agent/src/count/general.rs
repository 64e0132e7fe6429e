//! Counting any access, with everything that translated code leaves out.
//!
//! Every miss of a threaded process comes here, so the one routine is compiled apart for the commonest cases.

use super::filter::MIXED;
use super::model::{LINE_SHIFT, LastLevel};
use super::{Access, Filter, ONCE, exact, filter_shift, log, models_cache, paused, windows};
use crate::thread::Thread;
use crate::{shadow, sharing};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{Counts, Slot, WRITES, shadow::SMALL};

/// Counts one access of any length.
#[inline(never)]
pub fn range(thread: &mut Thread, access: Access, address: u64, bytes: u64) {
    if bytes == 0 || !shadow::covers(address) {
        return;
    }
    if !sharing::is_on() && exact() {
        if log::is_on() {
            return log::push(thread, access, address, bytes);
        } else if count_hit(thread, access, address, bytes) {
            return;
        }
    }
    let in_one_line = bytes - 1 <= !address % (1 << LINE_SHIFT);
    match in_one_line && thread.counters.usual_model && !paused() {
        true if sharing::is_on() => count::<true, true>(thread, access, address, bytes),
        true => count::<true, false>(thread, access, address, bytes),
        false => count::<false, true>(thread, access, address, bytes),
    }
}

/// Counts an access whose units are all in the filter, as translated code would. Returns whether they are.
#[inline(always)]
fn count_hit(thread: &mut Thread, access: Access, address: u64, bytes: u64) -> bool {
    let (filter, shift) = (&thread.public().filter, filter_shift());
    let (first, last) = (address >> shift, address.saturating_add(bytes - 1) >> shift);
    let uses = |unit: u64| {
        let entry = filter.entry(unit);
        (entry.start.load(Relaxed) == unit << shift).then(|| entry.note_use(false)).is_some()
    };
    if !(first..=last).take(if models_cache() { usize::MAX } else { 1 }).all(uses) {
        return false;
    }
    let entry = filter.entry(first);
    match entry.delta.load(Relaxed) {
        MIXED => add(thread, access, address, bytes, entry.value(address - (first << shift)), ONCE),
        delta => thread.counters.add_large(thread.block, access, address.wrapping_add(delta), bytes, ONCE),
    }
    true
}

pub fn leaf_of(address: u64) -> &'static shadow::Leaf {
    if paused() { shadow::ignored_leaf() } else { shadow::leaf(address) }
}

/// `USUAL` says that the access lies in one line, that the model has its usual geometry, and that counting is not
/// paused. Without `MAY_SHARE`, there is one thread.
#[inline(never)]
fn count<const USUAL: bool, const MAY_SHARE: bool>(thread: &mut Thread, access: Access, address: u64, bytes: u64) {
    let (block, leaf) = (thread.block, if USUAL { shadow::leaf(address) } else { leaf_of(address) });
    let value = leaf.value(address);
    let mut counts = ONCE;
    if USUAL || exact() {
        let (filter, threaded) = (&block.public.filter, MAY_SHARE && (USUAL || sharing::is_on()));
        let shift = if USUAL { LINE_SHIFT } else { filter_shift() };
        let first = address >> shift;
        let last = if USUAL { first } else { address.saturating_add(bytes - 1) >> shift };
        let mut arrived = filter.entry(first).start.load(Relaxed) != first << shift;
        if USUAL || models_cache() {
            arrived = touch::<USUAL>(thread, access, first, threaded, &mut counts);
            if last != first {
                touch_lines(thread, access, first + 1..last + 1, &mut counts);
            }
        }
        if threaded {
            sharing::on_access(thread, filter.entry(first), access, [address, bytes], arrived, counts.transfers != 0);
        }
        if thread.counters.tracer.wants(counts.l1_misses) {
            windows::trace(thread, access, [address, shadow::cell(value, address), bytes], counts.l1_misses);
        } else if first == last {
            filter.admit(first, shift, leaf);
        } else if last - first == 1 && access.width != 0 && thread.counters.l1.holds_two() {
            // After a longer access the model may have dropped these lines already.
            filter.admit(first, shift, leaf);
            admit_second(filter, last);
        }
    }
    add(thread, access, address, bytes, value, counts);
}

/// Adds to the counters for an address whose granule holds `value`.
#[inline(always)]
pub fn add(thread: &mut Thread, access: Access, address: u64, bytes: u64, value: u32, counts: Counts) {
    let (block, counters) = (thread.block, &mut thread.counters);
    if value & SMALL == 0 {
        counters.add_large(block, access, shadow::cell(value, address), bytes, counts);
    } else if counts.transfers == 0 && bytes <= u64::MAX >> Slot::WIDTH_SHIFT {
        let varying = if access.width == 0 { bytes } else { 0 };
        counters.add_small_soon(varying << Slot::WIDTH_SHIFT | access.key(address, value), counts);
    } else {
        counters.add_point(access, shadow::cell(value, address), bytes, counts);
    }
}

/// Takes a line through the cache model. Returns whether it is new to the first level.
#[inline(always)]
fn touch<const USUAL: bool>(
    thread: &mut Thread,
    access: Access,
    line: u64,
    threaded: bool,
    counts: &mut Counts,
) -> bool {
    let (own, last_level) = (thread.public(), LastLevel::of::<USUAL>(line));
    if threaded {
        sharing::coherence::prefetch(line);
    }
    let missed = thread.counters.l1.touch::<USUAL>(line, &own.filter, threaded);
    let taken = threaded && sharing::coherence::claim(own, line, access.direction & WRITES != 0);
    counts.transfers += u64::from(taken);
    counts.l1_misses += u64::from(missed || taken);
    counts.ll_misses += u64::from(missed && last_level.touch());
    missed
}

#[inline(never)]
fn touch_lines(thread: &mut Thread, access: Access, lines: Range<u64>, counts: &mut Counts) {
    let threaded = sharing::is_on();
    if thread.counters.usual_model {
        lines.for_each(|line| _ = touch::<true>(thread, access, line, threaded, counts));
    } else {
        lines.for_each(|line| _ = touch::<false>(thread, access, line, threaded, counts));
    }
}

fn admit_second(filter: &Filter, unit: u64) {
    // Translated code must not count down from zero.
    if !sharing::is_on() || filter.entry(unit).period.load(Relaxed) != 0 {
        filter.admit(unit, filter_shift(), leaf_of(unit << filter_shift()));
    }
}
