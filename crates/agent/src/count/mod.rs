//! Counting accesses: whatever translated code does not finish by itself.

mod batch;
pub mod calls;
pub mod filter;
pub mod front;
mod general;
pub mod groups;
pub mod heat;
mod lattices;
pub mod log;
pub mod memos;
pub mod misses;
mod model;
mod points;
mod relay;
mod site_cache;
pub mod sites;
pub mod spans;
pub mod totals;
pub mod windows;

pub use filter::{Filter, FilterEntry};
pub use general::range;
pub use heat::{Scope, Treatment, Usual};
pub use model::{LINE_SHIFT, is_usual as has_usual_model};
pub use site_cache::SiteCache;

use crate::index::Key;
use crate::thread::{self, Block, Thread};
use crate::{arch, heap, segment, sharing};
use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use memops_wire::{self as wire, Counts, class_of};

const ONCE: Counts = Counts { accesses: 1, l1_misses: 0, ll_misses: 0, transfers: 0 };

static PAUSED: AtomicBool = AtomicBool::new(false);
/// Counting is paused, blocks nest or threads share, so only the agent can admit a unit to the filter.
pub static NEEDS_AGENT: AtomicBool = AtomicBool::new(false);

/// One site's way of accessing memory.
#[derive(Clone, Copy)]
pub struct Access {
    pub site: u32,
    /// Zero when it varies.
    pub width: u16,
    pub direction: u8,
}

/// Why translated code called. Its value is an address, unless the event says otherwise. The routines that all sites
/// share know no more of an access than its site.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Event {
    /// The filter lacks the line, or the site is never counted inline.
    Miss,
    /// The front table lacks the key that is the value, or often has it away from home.
    SmallCell,
    /// No lattice at hand has the cell that is the value.
    LargeCell,
    /// The site's memo does not cover the address, in code for one [`Scope`]. The cache model has seen the access.
    OtherAddress,
    OtherObject,
    /// The site has taken many detours, or the group one. The cache model has seen the access.
    Detours,
    /// The group's parts may be in several objects. The cache model has seen the access.
    Apart,
    /// The site is not hot yet.
    Warming,
    /// The value is the size of an element.
    StringSource,
    StringDestination,
    Vector,
    /// There is no access.
    FullLog,
}

impl Access {
    /// The word that translated code passes.
    pub fn word(self, event: Event) -> u64 {
        u64::from(self.site) << 32 | u64::from(self.width) << 16 | u64::from(self.direction) << 8 | event as u64
    }

    fn of(word: u64) -> Self {
        Self { site: (word >> 32) as u32, width: (word >> 16) as u16, direction: (word >> 8) as u8 }
    }

    fn of_site(site: u32) -> Self {
        let wire::Site { width, direction, .. } = *segment::get(&segment::tables().sites, site);
        Self { site, width, direction }
    }

    pub fn is_group(self) -> bool {
        self.direction == wire::GROUP
    }

    /// The key in the front table, for an address whose granule holds a small `value`.
    fn key(self, address: u64, value: u32) -> u64 {
        u64::from(self.site) << 32 | u64::from(wire::small_key(value, address))
    }
}

/// One thread's counters. A later thread adds to them.
#[repr(C)]
pub struct Counters {
    pub front: front::Front,
    /// Constants, for translated code.
    pub extents: u64,
    pub no_lattice: u64,
    pub filter_shift: u32,
    pub unit_mask: u32,
    pub memos: memos::Memos,
    pub tracer: windows::Tracer,
    usual_model: bool,
    pub l1: model::L1,
    pub misses: misses::Misses,
    points: points::Points,
    lattices: lattices::Lattices,
    pub totals: totals::Totals,
    calls: calls::Recent,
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
    heat::start();
    model::start();
    windows::start();
    log::start();
}

/// Counts all that waits for a batch.
pub fn settle(thread: &mut Thread) {
    log::drain(thread);
    misses::settle(thread);
}

pub fn set_paused(thread: &mut Thread, paused: bool) {
    if paused {
        log::end(thread);
    }
    PAUSED.store(paused, Relaxed);
    NEEDS_AGENT.store(paused || heap::blocks::any_nested() || sharing::is_on(), Relaxed);
    spans::forget(0..u64::MAX);
    thread::running().for_each(|thread| thread.filter.forget(0..u64::MAX));
}

pub fn paused() -> bool {
    PAUSED.load(Relaxed)
}

/// Returns the address at which translated code goes on.
pub extern "C" fn on_access(block: &Block, word: u64, value: u64, back: u64) -> u64 {
    // SAFETY: only the stub calls this, and the word's low byte came from `Access::word`.
    let (thread, event) = unsafe { (block.thread(), core::mem::transmute::<u8, Event>(word as u8)) };
    let access = Access::of(word);
    if matches!(event, Event::Miss) {
        arch::prefetch(value);
        if thread.counters.misses.is_full() {
            misses::settle(thread);
        }
        if !access.is_group() && !straddles(value, access) {
            range(thread, access, value, access.width.into());
            return back;
        }
    }
    on_rarer_event(thread, access, event, value, back);
    back
}

#[inline(always)]
fn straddles(address: u64, access: Access) -> bool {
    (address ^ address.wrapping_add(u64::from(access.width) - 1)) >> filter_shift() != 0
}

#[inline(never)]
fn on_rarer_event(thread: &mut Thread, access: Access, event: Event, value: u64, back: u64) {
    match event {
        Event::Miss => {
            groups::count(thread, access, value);
            if !access.is_group() {
                heat::note_straddle(access.site, back);
            } else if straddles(value, access) || paused() {
                groups::note_stray(access.site, back);
            }
        }
        Event::SmallCell => thread.counters.bring_home(value),
        Event::LargeCell => {
            let access = Access::of_site(access.site);
            thread.counters.add_large(thread.block, access, value, access.width.into(), ONCE);
        }
        Event::OtherAddress | Event::OtherObject => {
            let scope = if matches!(event, Event::OtherAddress) { Scope::Address } else { Scope::Object };
            if groups::add(thread, access, value, back) {
                memos::on_failure(thread, access, value, scope, back);
            }
        }
        Event::Detours => {
            let access = Access::of_site(access.site);
            groups::add(thread, access, value, back);
            if access.is_group() { groups::note_stray(access.site, back) } else { heat::warm_again(access.site, back) }
        }
        Event::Apart => groups::dissolve(thread, access, value, back),
        Event::Warming => {
            groups::count(thread, access, value);
            heat::warm(access, value, back);
        }
        Event::FullLog => log::drain(thread),
        Event::Vector => arch::vector_pieces(&thread.context, value)
            .for_each(|(address, bytes)| range(thread, access, address, bytes)),
        Event::StringSource | Event::StringDestination => {
            let bytes = thread.context.string_range(matches!(event, Event::StringDestination), value);
            range(thread, access, bytes.start, bytes.end - bytes.start);
        }
    }
}

fn add(sum: &mut Counts, counts: Counts) {
    sum.accesses += counts.accesses;
    sum.l1_misses += counts.l1_misses;
    sum.ll_misses += counts.ll_misses;
    // In a lattice this is in a cache line of its own.
    if counts.transfers != 0 {
        sum.transfers += counts.transfers;
    }
}

/// The key of a site and a cell's class.
#[inline(always)]
fn pair(site: u32, cell: u64) -> Key {
    Key::of(u64::from(site) * u64::from(wire::MAX_CLASSES) + u64::from(class_of(cell)))
}

impl Counters {
    pub fn new() -> Self {
        Self {
            front: front::Front::new(),
            extents: wire::EXTENTS,
            no_lattice: 0,
            filter_shift: filter_shift(),
            unit_mask: (1 << filter_shift()) - 1,
            memos: memos::Memos::new(),
            tracer: windows::Tracer::new(),
            usual_model: model::is_usual(),
            l1: model::L1::new(),
            misses: misses::Misses::new(),
            points: points::Points::new(),
            lattices: lattices::Lattices::new(),
            totals: totals::Totals::new(),
            calls: calls::Recent::new(),
        }
    }

    /// A new thread starts with an empty first-level cache.
    pub fn start_thread(&mut self, block: &Block) {
        self.l1.clear();
        // No cell is this far from zero, not even with the delta of a mixed unit.
        block.public.no_lattice[offset_of!(wire::Lattice, first) / 8].store(3 << 62, Relaxed);
        block.public.no_lattice[offset_of!(wire::Lattice, inverse) / 8].store(1, Relaxed);
        self.no_lattice = block.public.no_lattice.as_ptr() as u64;
        block.public.filter.clear();
    }
}
