//! Counting accesses: whatever translated code does not finish by itself.

mod filter;
mod front;
mod lattices;
mod model;
mod points;
pub mod sites;
pub mod totals;

pub use filter::{Filter, FilterEntry};
pub use lattices::SiteCache;
pub use sites::Treatment;

use crate::thread::{self, Block, Thread};
use crate::{arch, segment, shadow};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use memops_wire::{self as wire, Counts, shadow::SMALL};

static PAUSED: AtomicBool = AtomicBool::new(false);

/// One site's way of accessing memory.
#[derive(Clone, Copy)]
pub struct Access {
    pub site: u32,
    /// Zero when it varies.
    pub width: u16,
    pub direction: u8,
}

/// Why translated code called. Its value is an address, unless the event says otherwise.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Event {
    /// The filter lacks the line, or the site is never counted inline.
    Miss,
    /// The front table lacks the key that is the value.
    SmallCell,
    /// No lattice at hand has the cell that is the value.
    LargeCell,
    /// The site is not hot yet.
    Warming,
    /// The value is the size of an element.
    StringSource,
    StringDestination,
    Vector,
}

impl Access {
    /// The word that translated code passes.
    pub fn word(self, event: Event) -> u64 {
        u64::from(self.site) << 32 | u64::from(self.width) << 16 | u64::from(self.direction) << 8 | event as u64
    }
}

/// One thread's counters. A later thread adds to them.
#[repr(C)]
pub struct Counters {
    pub front: front::Front,
    /// Constants that translated code adds to offsets.
    pub extents: u64,
    pub segment: u64,
    l1: model::L1,
    points: points::Points,
    lattices: lattices::Lattices,
    pub totals: totals::Totals,
    pub sites: sites::Recent,
}

pub fn exact() -> bool {
    segment::config().count_accesses != 0
}

pub fn models_cache() -> bool {
    segment::config().l1_sets != 0
}

/// The filter has an entry for each line, or with no cache model for each page.
pub fn filter_shift() -> u32 {
    if models_cache() { model::LINE_SHIFT } else { wire::PAGE.ilog2() }
}

pub fn start() {
    sites::start();
    model::start();
}

pub fn set_paused(paused: bool) {
    PAUSED.store(paused, Relaxed);
    thread::running().for_each(|thread| thread.filter.forget(0..u64::MAX));
}

pub fn paused() -> bool {
    PAUSED.load(Relaxed)
}

/// Returns the address at which translated code goes on.
pub extern "C" fn on_access(block: &Block, word: u64, value: u64, back: u64) -> u64 {
    // SAFETY: only the stub calls this, and the word's low byte came from `Access::word`.
    let (thread, event) = unsafe { (block.thread(), core::mem::transmute::<u8, Event>(word as u8)) };
    let access = Access { site: (word >> 32) as u32, width: (word >> 16) as u16, direction: (word >> 8) as u8 };
    let once = Counts { accesses: 1, ..Counts::default() };
    match event {
        Event::Miss => drop(count(thread, access, value, access.width.into())),
        Event::SmallCell => thread.counters.add_small(value, once),
        Event::LargeCell => thread.counters.add_large(block, access, value, access.width.into(), once),
        Event::Warming => sites::warm(access.site, count(thread, access, value, access.width.into()), back),
        Event::StringSource | Event::StringDestination | Event::Vector => count_pieces(thread, access, event, value),
    }
    back
}

#[inline(never)]
fn count_pieces(thread: &mut Thread, access: Access, event: Event, value: u64) {
    if matches!(event, Event::Vector) {
        arch::vector_pieces(&thread.context, value).for_each(|(address, bytes)| range(thread, access, address, bytes));
    } else {
        let bytes = thread.context.string_range(matches!(event, Event::StringDestination), value);
        range(thread, access, bytes.start, bytes.end - bytes.start);
    }
}

/// Counts one access of any length.
pub fn range(thread: &mut Thread, access: Access, address: u64, bytes: u64) {
    if bytes != 0 {
        count(thread, access, address, bytes);
    }
}

/// Returns whether the address has a small cell.
#[inline(always)]
fn count(thread: &mut Thread, access: Access, address: u64, bytes: u64) -> bool {
    let (block, counters) = (thread.block, &mut thread.counters);
    let leaf_of = |address| if paused() { shadow::ignored_leaf() } else { shadow::leaf(address) };
    let leaf = leaf_of(address);
    let value = leaf.value(address);
    let mut counts = Counts { accesses: 1, ..Counts::default() };
    if exact() {
        let (filter, shift) = (&block.public.filter, filter_shift());
        let (first, last) = (address >> shift, address.saturating_add(bytes - 1) >> shift);
        if models_cache() {
            (first..last + 1).for_each(|line| counters.l1.touch(line, filter, &mut counts));
        }
        // After a longer access the model may have dropped these lines already.
        if last - first < 2 && (first == last || counters.l1.holds_two()) {
            filter.admit(first, leaf.biased(address));
            if last != first {
                filter.admit(last, leaf_of(last << shift).biased(last << shift));
            }
        }
    }
    let small = value & SMALL != 0;
    if !small {
        counters.add_large(block, access, shadow::cell(value, address), bytes, counts);
    } else if access.width != 0 {
        counters.add_small(u64::from(access.site) << 32 | u64::from((address as u32).wrapping_add(value)), counts);
    } else {
        counters.add_point(access, shadow::cell(value, address), bytes, counts);
    }
    small
}

fn add(sum: &mut Counts, counts: Counts) {
    sum.accesses += counts.accesses;
    sum.l1_misses += counts.l1_misses;
    sum.ll_misses += counts.ll_misses;
}

fn class_of(cell: u64) -> u32 {
    (cell >> wire::OFFSET_BITS) as u32
}

impl Counters {
    pub fn new() -> Self {
        Self {
            front: front::Front::new(),
            extents: wire::EXTENTS,
            segment: wire::SEGMENT,
            l1: model::L1::new(),
            points: points::Points::new(),
            lattices: lattices::Lattices::new(),
            totals: totals::Totals::new(),
            sites: sites::Recent::new(),
        }
    }

    /// A new thread starts with an empty first-level cache.
    pub fn start_thread(&mut self, block: &Block) {
        self.l1.clear();
        block.public.filter.clear();
    }
}
