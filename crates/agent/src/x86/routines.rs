//! The routines that all sites share, for what is too rare to be in a site's own code: `refill.s` takes a miss of the
//! filter, and `detours.s` any other way of counting than the site's usual one.

use super::inline::{COUNTERS, FILTER};
use super::stubs;
use crate::count::filter::{self, Filter, FilterEntry};
use crate::count::misses::{Miss, Misses};
use crate::count::{self, Access, Counters, Event, SiteCache, front};
use crate::thread::Block;
use crate::{shadow, sharing};
use core::arch::global_asm;
use core::mem::offset_of;
use memops_wire::{self as wire, Lattice, Slot};

const MISSES: usize = COUNTERS + offset_of!(Counters, misses);
const SITE_CACHE: usize = offset_of!(Block, site_cache);
const _: () = assert!(size_of::<FilterEntry>() == 1 << 5 && count::LINE_SHIFT == 6);
const _: () = assert!(front::PLACES == 4 && offset_of!(Slot, key) == 0);

global_asm!(
    include_str!("routines.s"),
    include_str!("refill.s"),
    include_str!("detours.s"),
    registers = const super::REGISTERS_OFFSET,
    refuses = sym count::NEEDS_AGENT,
    miss = const Event::Miss as u8,
    covered_bits = const wire::FOLDED_SHIFT,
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
    hit = const Miss::HIT,
    second_line = const Miss::SECOND_LINE,
    group = const wire::GROUP,
    on_detours = const Event::Detours as u8,
    on_small_cell = const Event::SmallCell as u8,
    on_large_cell = const Event::LargeCell as u8,
    detours = const SITE_CACHE + offset_of!(SiteCache, detours),
    detours_mask = const SiteCache::DETOURS - 1,
    filter_shift = const COUNTERS + offset_of!(Counters, filter_shift),
    unit_mask = const COUNTERS + offset_of!(Counters, unit_mask),
    mixed_bit = const filter::MIXED.ilog2(),
    segment = const wire::SEGMENT,
    offset_bits = const wire::OFFSET_BITS,
    front = const COUNTERS + offset_of!(Counters, front.address),
    front_mask = const COUNTERS + offset_of!(Counters, front.mask),
    strays = const front::STRAYS,
    slot_bytes = const size_of::<Slot>(),
    slot_accesses = const offset_of!(Slot, accesses),
    recent = const SITE_CACHE + offset_of!(SiteCache, recent),
    recent_mask = const SiteCache::RECENT - 1,
    spread = const SiteCache::SPREAD as i32,
    spread_shift = const SiteCache::SPREAD_SHIFT,
    no_lattice = const COUNTERS + offset_of!(Counters, no_lattice),
    site = const offset_of!(Lattice, site),
    first = const offset_of!(Lattice, first),
    low_bits = const offset_of!(Lattice, low_bits),
    inverse = const offset_of!(Lattice, inverse),
    reach = const offset_of!(Lattice, reach),
    limit = const offset_of!(Lattice, limit),
    accesses = const offset_of!(Lattice, counts.accesses),
    previous = const offset_of!(Lattice, previous),
);

unsafe extern "C" {
    safe static memops_refill_line: u8;
    safe static memops_refill_page: u8;
    pub safe static memops_detour: u8;
    pub safe static memops_probe: u8;
    pub safe static memops_search_lattices: u8;
}

/// The routine for a miss in code that is translated now, if there is one for the process as it is.
pub fn refill() -> Option<u64> {
    let stub = if count::models_cache() {
        count::has_usual_model().then_some(&memops_refill_line)?
    } else {
        &memops_refill_page
    };
    (!sharing::is_on()).then(|| stubs::address(stub))
}

/// The word that the detours take.
pub fn detour_word(access: Access, row: u16) -> u64 {
    let row = if row == 0 { 0 } else { SiteCache::row_offset(row.into()) };
    u64::from(access.site) << 32 | row as u64 | u64::from(access.is_group())
}
