//! What each site did while it warmed up, and so how translated code is to count it.

use super::log::Word;
use super::memos::Memos;
use super::{Access, Event, SiteCache, filter_shift, groups, log};
use crate::code_cache::CACHE;
use crate::{memory, segment, shadow};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use memops_wire::shadow::SMALL;

const LARGEST_INLINE: u16 = 64;
/// In `light` mode, this many of a site's accesses are all the evidence for types.
const LIGHT_ACCESSES: u8 = 64;
/// This many accesses in the log cost about as much as a new translation.
const MOST_UNWANTED: u16 = 1024;

/// The address of an array with a [`Heat`] for each site.
static HEAT: AtomicU64 = AtomicU64::new(0);

struct Heat {
    accesses: AtomicU8,
    small: AtomicU8,
    uniform: AtomicU8,
    /// How many accesses had the address of the one before, and how many its large object.
    same_address: AtomicU8,
    same_object: AtomicU8,
    /// A [`Scope`], or zero until the site is first counted inline.
    scope: AtomicU8,
    row: AtomicU16,
    /// How often it has reported detours.
    detours: AtomicU16,
    memo: AtomicU16,
    /// The highest offset of an access in its unit of the filter.
    highest_offset: AtomicU16,
    /// Its accesses in the log that `light` mode has had no use for.
    unwanted: AtomicU16,
    misaligned: AtomicBool,
    last_address: AtomicU32,
    last_value: AtomicU32,
    group: groups::State,
}

/// What a site's memo covers. It only ever widens.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Address = 1,
    Object,
    /// The site has no use for a memo.
    Anywhere,
}

impl Heat {
    fn scope(&self) -> Option<Scope> {
        [Scope::Address, Scope::Object, Scope::Anywhere]
            .get(usize::from(self.scope.load(Relaxed)).wrapping_sub(1))
            .copied()
    }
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
    Memo(u16, Scope),
    Inline(Usual),
    Log(Word),
    Drop,
}

/// A site's block is translated again after this many accesses, and its other sites go along from half as many.
fn hot() -> u8 {
    if super::exact() { 32 } else { LIGHT_ACCESSES }
}

fn is_warm(accesses: u8) -> bool {
    accesses >= hot() / 2
}

pub fn start() {
    HEAT.store(memory::map(segment::tables().sites.capacity * size_of::<Heat>() as u64), Relaxed);
}

fn heat(site: u32) -> &'static Heat {
    // SAFETY: `start` mapped an element for every site that the table can hold.
    unsafe { &*(HEAT.load(Relaxed) as *const Heat).add(site as usize) }
}

pub fn treatment(access: Access) -> Treatment {
    let heat = heat(access.site);
    let accesses = heat.accesses.load(Relaxed);
    match super::exact() {
        _ if access.site == 0 => Treatment::Drop,
        false if is_warm(accesses) => {
            heat.unwanted.store(0, Relaxed);
            Treatment::Drop
        }
        _ if let Some(word) = Word::of(access, access.width.into()).filter(|_| log::is_on()) => Treatment::Log(word),
        true if log::is_on() => Treatment::Call(Event::Miss),
        _ if !is_warm(accesses) => Treatment::Call(Event::Warming),
        _ if access.width > LARGEST_INLINE && !access.is_group() => Treatment::Call(Event::Miss),
        _ => match heat.scope().unwrap_or_else(|| first_scope(heat, accesses)) {
            Scope::Anywhere => Treatment::Inline(usual(access, heat, accesses)),
            scope => Treatment::Memo(heat.memo.load(Relaxed), scope),
        },
    }
}

/// The next row or memo, or zero when there is none left. This runs under the code cache's lock.
fn next_place(used: &AtomicU16, places: usize) -> u16 {
    if usize::from(used.load(Relaxed)) + 1 < places { used.fetch_add(1, Relaxed) + 1 } else { 0 }
}

fn likely_scope(heat: &Heat, accesses: u8) -> Scope {
    let (same_address, same_object) = (heat.same_address.load(Relaxed), heat.same_object.load(Relaxed));
    match same_object > accesses / 2 {
        true if same_address + 2 < accesses => Scope::Object,
        _ if same_address > accesses / 2 => Scope::Address,
        _ => Scope::Anywhere,
    }
}

fn first_scope(heat: &Heat, accesses: u8) -> Scope {
    static MEMOS_USED: AtomicU16 = AtomicU16::new(0);
    let mut scope = likely_scope(heat, accesses);
    if scope != Scope::Anywhere {
        heat.memo.store(next_place(&MEMOS_USED, Memos::places()), Relaxed);
    }
    if heat.memo.load(Relaxed) == 0 {
        scope = Scope::Anywhere;
    }
    heat.scope.store(scope as u8, Relaxed);
    scope
}

fn usual(access: Access, heat: &Heat, accesses: u8) -> Usual {
    static ROWS_USED: AtomicU16 = AtomicU16::new(0);
    if heat.small.load(Relaxed) > accesses / 2 {
        return Usual::Small;
    }
    if heat.row.load(Relaxed) == 0 {
        heat.row.store(next_place(&ROWS_USED, SiteCache::rows()), Relaxed);
    }
    let row = heat.row.load(Relaxed);
    // At first, a few lines at the edges of an object say little. But a page that it does not fill may be all of it.
    let needed =
        if super::models_cache() && heat.detours.load(Relaxed) == 0 { accesses / 8 } else { accesses - accesses / 8 };
    // The ends of a group may be in no object while its middle is in one, so only a whole unit will do for it.
    if heat.uniform.load(Relaxed) >= needed || access.is_group() {
        Usual::Uniform { row }
    } else {
        Usual::Large { row }
    }
}

/// Notes an access of a site that is not inline yet, from the code at `back`.
pub fn warm(access: Access, address: u64, back: u64) {
    let heat = heat(access.site);
    if heat.accesses.load(Relaxed) >= hot() {
        return translate_again(back);
    }
    let add = |count: &AtomicU8, holds: bool| count.store(count.load(Relaxed).saturating_add(holds.into()), Relaxed);
    add(&heat.accesses, true);
    if super::exact() {
        let (leaf, unit) = (shadow::leaf(address), address >> filter_shift() << filter_shift());
        let value = leaf.value(address);
        add(&heat.small, value & SMALL != 0);
        add(&heat.uniform, leaf.common_delta(unit..unit.wrapping_add(1 << filter_shift())).is_some());
        add(&heat.same_address, heat.last_address.load(Relaxed) == address as u32);
        add(&heat.same_object, heat.last_value.load(Relaxed) == value && value & SMALL == 0);
        heat.highest_offset.store(heat.highest_offset.load(Relaxed).max((address - unit) as u16), Relaxed);
        if address & (u64::from(access.width).next_power_of_two() - 1) != 0 {
            heat.misaligned.store(true, Relaxed);
        }
        heat.last_address.store(address as u32, Relaxed);
        heat.last_value.store(value, Relaxed);
    }
}

/// Whether `light` mode has a use for a site's next access in the log. After many that it has not, the site is dropped.
#[inline(always)]
pub fn wants(site: u32) -> bool {
    let heat = heat(site);
    let (accesses, unwanted) = (heat.accesses.load(Relaxed), heat.unwanted.load(Relaxed));
    let is_wanted = accesses < LIGHT_ACCESSES;
    heat.accesses.store(accesses + u8::from(is_wanted), Relaxed);
    heat.unwanted.store((unwanted + u16::from(!is_wanted)) % MOST_UNWANTED, Relaxed);
    if unwanted == MOST_UNWANTED - 1 {
        end_blocks_of(site);
    }
    is_wanted
}

#[cold]
fn end_blocks_of(site: u32) {
    let pc = segment::get(&segment::tables().sites, site).pc;
    CACHE.lock().invalidate(pc..pc + 1);
}

/// Takes a site whose accesses have changed their kind, or have no one kind. Each new start waits twice as long.
pub fn warm_again(site: u32, back: u64) {
    let heat = heat(site);
    heat.detours.store(heat.detours.load(Relaxed).saturating_add(1), Relaxed);
    if heat.detours.load(Relaxed).is_power_of_two() {
        [&heat.accesses, &heat.small, &heat.uniform].into_iter().for_each(|count| count.store(0, Relaxed));
        heat.highest_offset.store(0, Relaxed);
        translate_again(back);
    }
}

pub fn translate_again(back: u64) {
    if let Some(mut cache) = CACHE.try_lock() {
        cache.end_block_at(back);
    }
}

/// The index and the scope of a site's memo.
pub fn memo(site: u32) -> (u16, Scope) {
    (heat(site).memo.load(Relaxed), heat(site).scope().unwrap_or(Scope::Anywhere))
}

/// Takes a site whose memo fails too often, in the code at `back`.
pub fn widen_scope(site: u32, in_large_object: bool, back: u64) {
    let may_walk = in_large_object && heat(site).scope() == Some(Scope::Address);
    heat(site).scope.store(if may_walk { Scope::Object } else { Scope::Anywhere } as u8, Relaxed);
    translate_again(back);
}

/// Whether it has warmed up enough to be counted inline.
pub fn is_hot(site: u32) -> bool {
    super::exact() && is_warm(heat(site).accesses.load(Relaxed))
}

/// Whether an access of the site might lie in two units of the filter.
pub fn is_misaligned(site: u32) -> bool {
    heat(site).misaligned.load(Relaxed)
}

/// Takes an access in two units, of a site whose code at `back` may not expect that.
pub fn note_straddle(site: u32, back: u64) {
    if !is_misaligned(site) {
        heat(site).misaligned.store(true, Relaxed);
        translate_again(back);
    }
}

/// Whether a site is hot, and was last in the same object as another.
pub fn are_alike(first: u32, second: u32) -> bool {
    is_hot(second) && heat(first).last_value.load(Relaxed) == heat(second).last_value.load(Relaxed)
}

/// Whether translated code could have counted all of a site's accesses so far, had they been this wide.
pub fn allows_width(site: u32, width: u64) -> bool {
    let heat = heat(site);
    let accesses = heat.accesses.load(Relaxed);
    let has_memo = heat.scope().unwrap_or_else(|| likely_scope(heat, accesses)) != Scope::Anywhere;
    let has_one_kind = [&heat.small, &heat.uniform].iter().any(|count| count.load(Relaxed) == accesses);
    let fits = u64::from(heat.highest_offset.load(Relaxed)) + width <= 1 << filter_shift();
    if has_memo { fits || !super::models_cache() } else { fits && has_one_kind }
}

/// A new group is as hot as the part whose address it has.
pub fn inherit(group: u32, like: u32) {
    let fields =
        |heat: &'static Heat| [&heat.accesses, &heat.small, &heat.uniform, &heat.same_address, &heat.same_object];
    let (group, like) = (heat(group), heat(like));
    fields(group).into_iter().zip(fields(like)).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
    group.highest_offset.store(like.highest_offset.load(Relaxed), Relaxed);
}

pub(super) fn of_group(group: u32) -> &'static groups::State {
    &heat(group).group
}
