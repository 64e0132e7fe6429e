//! The places in the code that access memory, and how hot each is.

use super::{Access, Event, SiteCache};
use crate::code_cache::CACHE;
use crate::sync::Mutex;
use crate::{Map, arch, memory, new_map, segment};
use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU64};
use memops_wire::{Loss, Operand, Site};
use zerocopy::FromZeros;

const LARGEST_INLINE: u16 = 64;
const CACHED_SITES: usize = 512;

/// By module, address, operand, direction and width. Code that is rewritten may have other accesses at one address.
type Key = (u32, u64, u8, u8, u16);

pub static SITES: Mutex<Map<Key, u32>> = Mutex::new(new_map());
/// The address of an array with a [`Heat`] for each site.
static HEAT: AtomicU64 = AtomicU64::new(0);

struct Heat {
    accesses: AtomicU8,
    small: AtomicU8,
    uniform: AtomicU8,
    row: AtomicU16,
}

/// What a site mostly touches.
#[derive(Clone, Copy)]
pub enum Usual {
    Small,
    /// A large object. The row is the site's own in each thread's [`SiteCache`], or zero when there was none left.
    Large {
        row: u16,
    },
    /// A large object that fills the unit.
    Uniform {
        row: u16,
    },
}

pub enum Treatment {
    Call(Event),
    Inline(Usual),
    Drop,
}

/// A site's block is translated again after this many accesses, and its other sites go along from half as many. In
/// `light` mode these accesses are all the evidence for types.
fn hot() -> u8 {
    if super::exact() { 32 } else { 64 }
}

pub fn start() {
    let table = &segment::tables().sites;
    HEAT.store(memory::map(table.capacity * size_of::<Heat>() as u64), Relaxed);
    segment::append(table, Site::new_zeroed());
}

fn heat(site: u32) -> &'static Heat {
    // SAFETY: `start` mapped an element for every site that the table can hold.
    unsafe { &*(HEAT.load(Relaxed) as *const Heat).add(site as usize) }
}

/// The site's id, or zero when the table is full.
pub fn intern(site: Site) -> u32 {
    let mut sites = SITES.lock();
    let key = (site.module, site.pc, site.operand, site.direction, site.width);
    if let Some(&id) = sites.get(&key) {
        return id;
    }
    let Some((id, _)) = segment::append(&segment::tables().sites, site) else {
        segment::report(Loss::Sites);
        return 0;
    };
    sites.insert(key, id);
    id
}

pub fn treatment(access: Access) -> Treatment {
    let heat = heat(access.site);
    let accesses = heat.accesses.load(Relaxed);
    match super::exact() {
        _ if access.site == 0 => Treatment::Drop,
        _ if accesses < hot() / 2 => Treatment::Call(Event::Warming),
        false => Treatment::Drop,
        true if access.width > LARGEST_INLINE => Treatment::Call(Event::Miss),
        true => Treatment::Inline(usual(heat, accesses)),
    }
}

/// Runs under the code cache's lock.
fn usual(heat: &Heat, accesses: u8) -> Usual {
    static ROWS_USED: AtomicU16 = AtomicU16::new(0);
    if heat.small.load(Relaxed) > accesses / 2 {
        return Usual::Small;
    }
    if heat.row.load(Relaxed) == 0 && usize::from(ROWS_USED.load(Relaxed)) + 1 < SiteCache::rows() {
        heat.row.store(ROWS_USED.fetch_add(1, Relaxed) + 1, Relaxed);
    }
    let row = heat.row.load(Relaxed);
    // A few lines at the edges of an object say little, but a page that it does not fill may be all of it.
    let needed = if super::models_cache() { accesses / 8 } else { accesses - accesses / 8 };
    if heat.uniform.load(Relaxed) >= needed { Usual::Uniform { row } } else { Usual::Large { row } }
}

/// Notes an access of a site that is not inline yet, from the code at `back`.
pub fn warm(site: u32, small: bool, uniform: bool, back: u64) {
    let heat = heat(site);
    let accesses = heat.accesses.load(Relaxed);
    if accesses < hot() {
        heat.accesses.store(accesses + 1, Relaxed);
        heat.small.store(heat.small.load(Relaxed).saturating_add(small.into()), Relaxed);
        heat.uniform.store(heat.uniform.load(Relaxed).saturating_add(uniform.into()), Relaxed);
    } else if let Some(mut cache) = CACHE.try_lock() {
        cache.end_block_at(back);
    }
}

/// A thread's memory of the sites that are calls.
pub struct Recent(Vec<(u64, u32, u32)>);

impl Recent {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// The access to a buffer, of the call that returns to `pc`.
    pub fn of_call(&mut self, pc: u64, module: u32, operand: Operand, direction: u8) -> Access {
        if self.0.is_empty() {
            self.0 = vec![Default::default(); CACHED_SITES];
        }
        let key = pc | u64::from(operand as u8) << 48 | u64::from(direction) << 56;
        let cached = &mut self.0[arch::hash(key) as usize % CACHED_SITES];
        if (cached.0, cached.1) != (key, module) {
            *cached = (key, module, intern(Site { pc, module, width: 0, operand: operand as u8, direction }));
        }
        Access { site: cached.2, width: 0, direction }
    }
}
