//! A site's memo: the addresses that it has used lately, and the counter that they lead to.
//!
//! Most accesses come from sites that stay on one address, or inside one large object, for a long time. Translated code
//! checks those against the memo and skips the shadow. The end of the object [closes](super::spans) the memo, and a
//! site whose memo fails too often gives it up.

use super::heat::{self, Scope};
use super::{Access, SiteCache, groups, spans};
use crate::thread::Thread;
use crate::{memory, segment, shadow, sharing};
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{Lattice, Memo, MemoUse, shadow::SMALL};

/// Up to here, no distance between two addresses that is off the stride gives a position that is in use.
const LONGEST_STRIDE: u64 = 1 << 14;
/// No address is near this one.
const NOWHERE: u64 = 1 << 63;
/// How many hits pay for one failure: alone, and where threads may wait for each other's.
const FAILURE_COST: [i32; 2] = [48, 256];
/// How many failures a site may owe, and how many it may pay for in advance.
const MOST_DEBT: i32 = 24;
const MOST_CREDIT: i32 = 1024;
/// How many threads have memos. Any more make the sites that they run give theirs up.
const THREADS: u64 = 64;

/// The parts of a memo that a hit does not need. Zeros are valid.
#[repr(C, align(32))]
pub struct Margin {
    /// How far translated code may raise the memo's `limit`, and what turns a position into the lattice's.
    pub reach: u64,
    pub bias: u64,
    /// The address of the count that the memo's accesses belong to, or zero.
    pub counter: u64,
    /// The offset in the segment of the memo's [`MemoUse`], or zero.
    record: u32,
    debt: i32,
}

/// One thread's memos.
pub struct Memos {
    pub address: u64,
    /// Their first index in the segment's table. Where that had no room, they are private and never open.
    first: Option<u32>,
}

impl Memos {
    /// How many sites can have a memo. The first place is for those that have none.
    pub fn places() -> usize {
        if super::exact() { (segment::tables().memos.capacity / THREADS).clamp(1, u16::MAX.into()) as usize } else { 1 }
    }

    pub fn new() -> Self {
        match segment::append_many(&segment::tables().memos, Self::places() as u64, |_| {}) {
            Some((first, memos)) => Self { address: memos.as_ptr() as u64, first: Some(first) },
            None => Self { address: memory::map((Self::places() * size_of::<Memo>()) as u64), first: None },
        }
    }

    /// Until threads share, translated code knows only the first thread's memos, by their address.
    pub fn fixed_address() -> Option<u64> {
        (!sharing::is_on()).then(|| memops_wire::SEGMENT + segment::tables().memos.offset)
    }

    pub fn get(&self, index: u16) -> &'static Memo {
        // SAFETY: indexes stay below `places`, and the memos stay mapped.
        unsafe { &*(self.address as *const Memo).add(index.into()) }
    }
}

/// Any thread may do this. The memo's owner may raise `limit` meanwhile.
pub fn close(memo: &Memo) {
    memo.start.store(NOWHERE, Relaxed);
    memo.multiplier.store(1, Relaxed);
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
    let (block, (index, present_scope)) = (thread.block, heat::memo(access.site));
    if scope != present_scope {
        return heat::translate_again(back);
    }
    // SAFETY: the block is this thread's, and nothing else holds the margin.
    let (memo, margin) = (thread.counters.memos.get(index), unsafe { SiteCache::margin(block, index) });
    let (value, hits) = (shadow::leaf(address).value(address), memo.accesses.load(Relaxed));
    if margin.counter != 0 {
        memo.accesses.store(0, Relaxed);
        // SAFETY: it is in one of this thread's records in the segment.
        unsafe { *(margin.counter as *mut u64) += hits };
    }
    if is_in_debt(margin, hits) {
        margin.debt = 0;
        return heat::widen_scope(access.site, value & SMALL == 0, back);
    }
    if !super::paused() && Memos::fixed_address().is_none_or(|address| address == thread.counters.memos.address) {
        open(thread, access, address, value, (index, margin), scope);
    }
}

fn is_in_debt(margin: &mut Margin, hits: u64) -> bool {
    let cost = FAILURE_COST[usize::from(sharing::is_on())];
    margin.debt = (margin.debt + cost - hits.min(1 << 30) as i32).max(-MOST_CREDIT * cost);
    margin.debt > MOST_DEBT * cost
}

fn open(
    thread: &mut Thread,
    access: Access,
    address: u64,
    value: u32,
    own: (u16, &mut Margin),
    scope: Scope,
) -> Option<()> {
    let (block, cell, (index, margin)) = (thread.block, shadow::cell(value, address), own);
    let memo = thread.counters.memos.get(index);
    if margin.record == 0 {
        let new = MemoUse { memo: thread.counters.memos.first? + u32::from(index), counter: 0 };
        margin.record = segment::offset_of(segment::append(&segment::tables().memo_uses, new)?.1);
    }
    let (counter, lattice) = if value & SMALL != 0 {
        (&thread.counters.points.point(access, cell, access.width.into())?.counts.accesses, None)
    } else {
        let lattice = block.site_cache.holding(access.site, cell)?;
        (&lattice.counts.accesses, Some(lattice).filter(|_| scope == Scope::Object))
    };
    spans::watch(address, value, memo, |object| {
        let starts = object.start..object.end - groups::farthest(access);
        if !starts.contains(&address) {
            return;
        }
        let walk = lattice.map_or(Walk::single(address), |lattice| Walk::of(lattice, address, cell, &starts));
        // SAFETY: the record is this thread's.
        unsafe { segment::at::<MemoUse>(margin.record) }.counter = segment::offset_of(counter);
        (margin.counter, margin.reach, margin.bias) = (core::ptr::from_ref(counter) as u64, walk.reach, walk.bias);
        memo.accesses.store(0, Relaxed);
        memo.limit.store(walk.limit, Relaxed);
        memo.multiplier.store(walk.multiplier, Relaxed);
        memo.start.store(walk.start, Relaxed);
    });
    Some(())
}
