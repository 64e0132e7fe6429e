//! A site's memo: the addresses that it has used lately, and the counter that they lead to.
//!
//! Most accesses come from sites that stay on one address, or inside one large object, for a long time. Translated code
//! checks those against the memo and skips the shadow. The end of the object [closes](super::spans) the memo, and a
//! site whose memo fails too often gives it up.

use super::sites::{self, Scope};
use super::{Access, SiteCache, spans};
use crate::thread::{Block, Thread};
use crate::{shadow, sharing};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI64, AtomicU64};
use memops_wire::{Lattice, shadow::SMALL};

/// Up to here, no distance between two addresses that is off the stride gives a position that is in use.
const LONGEST_STRIDE: u64 = 1 << 14;
/// No address is near this one.
const NOWHERE: u64 = 1 << 63;
/// How many hits pay for one failure: alone, and where threads may wait for each other's.
const FAILURE_COST: [i64; 2] = [48, 256];
/// How many failures a site may owe, and how many it may pay for in advance.
const MOST_DEBT: i64 = 128;
const MOST_CREDIT: i64 = 1024;

/// An address is covered when its distance from `start`, times `multiplier`, is below `limit`. Zeros cover no range.
#[repr(C, align(32))]
pub struct Memo {
    pub start: AtomicU64,
    pub multiplier: AtomicU64,
    pub limit: AtomicU64,
    /// The counter's distance from [`Memo::NO_COUNTER`].
    pub counter: AtomicU64,
}

/// The parts of a memo that a hit does not need.
#[repr(C, align(32))]
pub struct Margin {
    /// How far translated code may raise `limit`, and what turns a position into the lattice's.
    pub reach: AtomicU64,
    pub bias: AtomicU64,
    /// The counter's value after the latest failure.
    counted: AtomicU64,
    debt: AtomicI64,
}

impl Memo {
    /// From the thread's block: the top word of the agent's stack, which is free while translated code runs.
    pub const NO_COUNTER: i32 = -8;

    /// Any thread may do this. Its owner may raise `limit` meanwhile.
    pub fn close(&self) {
        self.start.store(NOWHERE, Relaxed);
        self.multiplier.store(1, Relaxed);
    }
}

fn no_counter(block: &Block) -> u64 {
    block.address().wrapping_add_signed(Memo::NO_COUNTER.into())
}

/// The addresses of a lattice that lie in one object.
struct Walk {
    start: u64,
    multiplier: u64,
    limit: u64,
    reach: u64,
    bias: u64,
}

impl Walk {
    fn single(address: u64) -> Self {
        Self { start: address, multiplier: 1, limit: 1, reach: 0, bias: 0 }
    }

    /// `address` is on the lattice, where its cell is `cell`.
    fn of(lattice: &Lattice, address: u64, cell: u64, object: &Range<u64>) -> Self {
        let stride = lattice.stride;
        if !(1..=LONGEST_STRIDE).contains(&stride) {
            return Self::single(address);
        }
        let position = |distance: u64| (distance / stride) << stride.trailing_zeros();
        let below = (cell - lattice.first).min((address - object.start) / stride * stride);
        let (start, bias) = (address - below, position(cell - lattice.first - below));
        let reach = position(object.end - 1 - start).min(lattice.reach - bias) + 1;
        // The added bit sends a distance with any of the stride's low bits far away, and vanishes for any other.
        let multiplier = lattice.inverse.wrapping_add(1u64.unbounded_shl(64 - stride.trailing_zeros()));
        Self { start, multiplier, limit: reach.min(lattice.limit - bias + 1), reach, bias }
    }
}

/// Takes an access that its site's memo did not cover, once it is counted. The code at `back` was made for `scope`.
pub fn on_failure(thread: &mut Thread, access: Access, address: u64, scope: Scope, back: u64) {
    let (block, (index, present_scope)) = (thread.block, sites::memo(access.site));
    if scope != present_scope {
        return sites::translate_again(back);
    }
    let (memo, margin) = SiteCache::memo(block, index);
    let value = shadow::leaf(address).value(address);
    if is_in_debt(block, memo, margin) {
        margin.debt.store(0, Relaxed);
        return sites::widen_scope(access.site, value & SMALL == 0, back);
    }
    if !super::paused() {
        open(thread, access, address, value, (memo, margin), scope);
    }
    margin.counted.store(count(block, memo), Relaxed);
}

fn count(block: &Block, memo: &Memo) -> u64 {
    let distance = memo.counter.load(Relaxed);
    // SAFETY: a distance that is not zero leads to a record in the segment.
    if distance == 0 { 0 } else { unsafe { *(no_counter(block).wrapping_add(distance) as *const u64) } }
}

fn is_in_debt(block: &Block, memo: &Memo, margin: &Margin) -> bool {
    let cost = FAILURE_COST[usize::from(sharing::is_on())];
    let hits = count(block, memo).wrapping_sub(margin.counted.load(Relaxed)).min(u32::MAX.into()) as i64;
    let debt = (margin.debt.load(Relaxed) + cost - hits).max(-MOST_CREDIT * cost);
    margin.debt.store(debt, Relaxed);
    debt > MOST_DEBT * cost
}

fn open(thread: &mut Thread, access: Access, address: u64, value: u32, own: (&'static Memo, &Margin), scope: Scope) {
    let (block, cell, (memo, margin)) = (thread.block, shadow::cell(value, address), own);
    let (counter, lattice) = if value & SMALL != 0 {
        let Some(point) = thread.counters.points.point(access, cell, access.width.into()) else { return };
        (&raw const point.counts.accesses, None)
    } else {
        let Some(lattice) = block.site_cache.holding(access.site, cell) else { return };
        (&raw const lattice.counts.accesses, Some(lattice).filter(|_| scope == Scope::Object))
    };
    spans::watch(address, value, memo, |object| {
        let walk = lattice.map_or(Walk::single(address), |lattice| Walk::of(lattice, address, cell, object));
        memo.counter.store((counter as u64).wrapping_sub(no_counter(block)), Relaxed);
        margin.reach.store(walk.reach, Relaxed);
        margin.bias.store(walk.bias, Relaxed);
        memo.limit.store(walk.limit, Relaxed);
        memo.multiplier.store(walk.multiplier, Relaxed);
        memo.start.store(walk.start, Relaxed);
    });
}
