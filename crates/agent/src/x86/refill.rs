//! The short way to take a miss of the filter.

use super::inline::{COUNTERS, FILTER};
use super::stubs;
use crate::count::filter::{self, Filter, FilterEntry};
use crate::count::misses::{Miss, Misses};
use crate::count::{self, Counters, Event};
use crate::{shadow, sharing};
use core::arch::global_asm;
use core::mem::offset_of;
use memops_wire as wire;

const MISSES: usize = COUNTERS + offset_of!(Counters, misses);
const _: () = assert!(size_of::<FilterEntry>() == 1 << 5 && count::LINE_SHIFT == 6);

global_asm!(
    include_str!("refill.s"),
    registers = const super::REGISTERS_OFFSET,
    refuses = sym count::NEEDS_AGENT,
    miss = const Event::Miss as u8,
    directory = const wire::DIRECTORY,
    directory_entries = const wire::shadow::DIRECTORY_ENTRIES,
    table_shift = const wire::shadow::TABLE_SHIFT,
    table_entries = const wire::shadow::TABLE_ENTRIES,
    uniform = const wire::shadow::UNIFORM,
    small = const wire::shadow::SMALL,
    empty_leaf = sym shadow::EMPTY,
    extents = const wire::EXTENTS,
    entries_mask = const filter::ENTRIES - 1,
    mixed = const filter::MIXED,
    way_shift = const filter::WAY_SHIFT,
    way_mask = const filter::WAY_MASK,
    region_shift = const filter::REGION_SHIFT,
    regions_mask = const filter::REGIONS - 1,
    regions = const FILTER + offset_of!(Filter, regions),
    start = const FILTER + offset_of!(FilterEntry, start),
    values = const FILTER + offset_of!(FilterEntry, values),
    delta = const FILTER + offset_of!(FilterEntry, delta),
    countdown = const FILTER + offset_of!(FilterEntry, countdown),
    way = const FILTER + offset_of!(FilterEntry, way),
    sets = const COUNTERS + offset_of!(Counters, l1.address),
    patience = const COUNTERS + offset_of!(Counters, tracer.patience),
    window_is_open = const COUNTERS + offset_of!(Counters, tracer.is_open),
    way_back = const MISSES + offset_of!(Misses, way_back),
    queued = const MISSES + offset_of!(Misses, bytes),
    queue = const MISSES + offset_of!(Misses, queue),
    queue_bytes = const Misses::MOST_BYTES,
    miss_bytes = const size_of::<Miss>(),
    word = const offset_of!(Miss, word),
    address = const offset_of!(Miss, address),
    value = const offset_of!(Miss, value),
    extent_delta = const offset_of!(Miss, delta),
);

unsafe extern "C" {
    safe static memops_refill_line: u8;
    safe static memops_refill_page: u8;
}

/// The stub for code that is translated now, if there is one for the process as it is.
pub fn stub() -> Option<u64> {
    let stub = if count::models_cache() {
        count::has_usual_model().then_some(&memops_refill_line)?
    } else {
        &memops_refill_page
    };
    (!sharing::is_on()).then(|| stubs::address(stub))
}
