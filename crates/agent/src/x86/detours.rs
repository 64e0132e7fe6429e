//! The ways of counting that are too rare for each site to have its own code for them.

use super::inline::{COUNTERS, FILTER};
use crate::count::filter::{self, FilterEntry};
use crate::count::{Access, Counters, Event, SiteCache, front};
use crate::thread::Block;
use core::arch::global_asm;
use core::mem::offset_of;
use memops_wire::{self as wire, Lattice, Slot};

const SITE_CACHE: usize = offset_of!(Block, site_cache);
const _: () = assert!(front::PLACES == 4 && offset_of!(Slot, key) == 0);

global_asm!(
    include_str!("detours.s"),
    registers = const super::REGISTERS_OFFSET,
    on_detours = const Event::Detours as u8,
    on_small_cell = const Event::SmallCell as u8,
    on_large_cell = const Event::LargeCell as u8,
    detours = const SITE_CACHE + offset_of!(SiteCache, detours),
    detours_mask = const SiteCache::DETOURS - 1,
    filter_shift = const COUNTERS + offset_of!(Counters, filter_shift),
    unit_mask = const COUNTERS + offset_of!(Counters, unit_mask),
    entries_mask = const filter::ENTRIES - 1,
    values = const FILTER + offset_of!(FilterEntry, values),
    mixed_bit = const filter::MIXED.ilog2(),
    way_shift = const filter::WAY_SHIFT,
    way_mask = const filter::WAY_MASK,
    small = const wire::shadow::SMALL,
    extents = const wire::EXTENTS,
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
    pub safe static memops_detour: u8;
    pub safe static memops_probe: u8;
    pub safe static memops_search_lattices: u8;
}

/// The word that the routines take.
pub fn word(access: Access, row: u16) -> u64 {
    let row = if row == 0 { 0 } else { SiteCache::row_offset(row.into()) };
    u64::from(access.site) << 32 | row as u64 | u64::from(access.is_group())
}
