//! The code that counts a hot site's access without leaving translated code.
//!
//! A site with a [memo](crate::count::memos) checks the filter and then that. Any other has three steps, and leaves any
//! miss to the agent:
//!
//! 1. The thread's filter says that the line is in the modelled cache.
//! 2. The address becomes a cell: by the filter's delta if one large object fills the line, or else by the shadow.
//! 3. A small cell is counted in the thread's front table, and any other in a lattice.
//!
//! Only the way that the site mostly went while it warmed up is in the hot code. A site that often goes another
//! warms up again.

use super::counting::{WORD_IN_CALL, call, call_stub};
use super::emit::Condition::{Above, AboveOrEqual, Equal, NotEqual, Sign};
use super::emit::Size::{Long, Quad};
use super::emit::{Arithmetic, Emitter, Place, Unbound, at, indexed, op, own, own_element, register};
use super::{R9, R10, R11, THREAD, refill};
use crate::count::filter::{ENTRIES, FilterEntry, MIXED, WAY_MASK, WAY_SHIFT};
use crate::count::memos::{Margin, Memos};
use crate::count::{self, Access, Counters, Event, Scope, SiteCache, Usual, front, groups};
use crate::sharing;
use crate::thread::{Block, Public, Thread};
use alloc::vec::Vec;
use core::mem::offset_of;
use memops_wire::{self as wire, Lattice, Memo, Slot, shadow};

pub const FILTER: usize = offset_of!(Block, public) + offset_of!(Public, filter);
pub const COUNTERS: usize = THREAD + offset_of!(Thread, counters);
const SITE_CACHE: usize = offset_of!(Block, site_cache);
const NO_LATTICE: usize = offset_of!(Block, public) + offset_of!(Public, no_lattice);
const ENTRY_BYTES: usize = size_of::<FilterEntry>();
// These offsets take one byte in an instruction.
const _: () = assert!(FILTER + ENTRY_BYTES <= 128 && MIXED == 1 << 63);

/// Counts the access at the address in r11.
pub fn count(hot: &mut Emitter, cold: &mut Emitter, access: Access, usual: Usual) {
    let mut site = Site::new(access);
    site.filter(hot, cold);
    match usual {
        _ if access.is_group() => site.group(hot, cold, usual),
        Usual::Small => {
            look_up(hot);
            let often = site.report_detours(cold);
            hot.jump_if(Equal).bind(cold.here);
            site.count_detour(cold, often);
            add_extent_delta(cold);
            site.search_lattices(cold, None);
            site.small(hot, Some(cold));
        }
        Usual::Large { row } => {
            look_up(hot);
            let often = site.report_detours(cold);
            hot.jump_if(NotEqual).bind(cold.here);
            site.count_detour(cold, often);
            site.small(cold, None);
            add_extent_delta(hot);
            way_of_cell(hot, R10);
            site.latest_lattice(hot, cold, row);
            site.search_lattices(cold, Some(row));
        }
        Usual::Uniform { row } => {
            let (mixed, search) = site.uniform(hot, cold, row);
            let often = site.report_detours(cold);
            mixed.bind(cold.here);
            restore_address(cold);
            site.count_detour(cold, often);
            find_entry(cold);
            offset_in_unit(cold);
            look_up(cold);
            let small = cold.jump_if(NotEqual);
            add_extent_delta(cold);
            cold.jump().bind(search);
            small.bind(cold.here);
            site.small(cold, None);
        }
    }
    site.finish(hot.here);
}

/// The same, for a site with a memo.
pub fn count_by_memo(hot: &mut Emitter, cold: &mut Emitter, access: Access, index: u16, scope: Scope) {
    let mut site = Site::new(access);
    if count::models_cache() || sharing::is_on() {
        site.filter(hot, cold);
    }
    site.memo(hot, cold, index, scope);
    site.finish(hot.here);
}

/// A field of the filter's entry whose offset is in r9.
fn entry(field: usize) -> Place {
    own_element(FILTER + field, R9, 1)
}

fn find_entry(code: &mut Emitter) {
    code.shifted_right(R9, R11, count::filter_shift() - ENTRY_BYTES.ilog2());
    code.arithmetic(Long, Arithmetic::And, register(R9), ((ENTRIES - 1) * ENTRY_BYTES) as i32);
}

/// Leaves the offset in r10. It does not read the entry, which another thread may have emptied by now.
fn offset_in_unit(code: &mut Emitter) {
    code.long_op(op::LOAD, R10, register(R11));
    code.arithmetic(Long, Arithmetic::And, register(R10), (1 << count::filter_shift()) - 1);
}

/// From the offset in r10 to the shadow's value in r10. The flags say "not equal" for a small cell.
fn look_up(code: &mut Emitter) {
    code.shift_right(Long, R10, shadow::GRANULE.ilog2());
    code.quad(op::LOAD, R9, entry(offset_of!(FilterEntry, values)));
    code.long_op(op::LOAD, R10, indexed(R9, R10, 4, 0));
    code.test_byte(register(R10), shadow::SMALL as u8);
}

/// Takes the delta of a mixed unit off r11 again.
fn restore_address(code: &mut Emitter) {
    code.bytes(&[0x49, 0x0f, 0xba, 0xf3, 63]); // btr r11, 63
}

fn add_extent_delta(code: &mut Emitter) {
    code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, extents)));
    code.quad(op::ADD, R11, at(R10, offset_of!(shadow::Extent, delta) as i32));
}

fn way_of_cell(code: &mut Emitter, way: usize) {
    code.quad(op::LOAD, way, register(R11));
    code.shift_right(Quad, way, WAY_SHIFT);
    code.arithmetic(Long, Arithmetic::And, register(way), WAY_MASK.into());
}

fn in_row(row: u16, way: usize) -> Place {
    own_element(SiteCache::row_offset(row.into()), way, 8)
}

/// Leaves in r9 the position of the cell in r11 on a lattice. Branches when the low bits rule it out.
fn position(code: &mut Emitter, lattice: impl Fn(usize) -> Place) -> Unbound {
    code.quad(op::LOAD, R9, register(R11));
    code.quad(op::SUB, R9, lattice(offset_of!(Lattice, first)));
    code.long_op(op::TEST, R9, lattice(offset_of!(Lattice, low_bits)));
    let off_stride = code.jump_if(NotEqual);
    code.quad(op::IMUL, R9, lattice(offset_of!(Lattice, inverse)));
    off_stride
}

/// The inline code of one site, while it is being written.
struct Site {
    access: Access,
    /// Branches to the end of it.
    done: Vec<Unbound>,
    /// For the [`refill`] stub: where to write how far before the end the filter's check is over, and that address.
    refill: Option<(Emitter, u64)>,
}

impl Site {
    fn new(access: Access) -> Self {
        Self { access, done: Vec::new(), refill: None }
    }

    fn finish(self, end: u64) {
        self.done.into_iter().for_each(|branch| branch.bind(end));
        if let Some((mut distance, checked)) = self.refill {
            distance.bytes(&[u8::try_from(end - checked).expect("the code of a site is short")]);
        }
    }

    fn call(&mut self, code: &mut Emitter, event: Event) {
        self.done.push(call(code, event, self.access));
    }

    /// Returns the address of a call that takes the access at the address in r11.
    fn report_detours(&mut self, cold: &mut Emitter) -> u64 {
        let start = cold.here;
        self.call(cold, Event::Detours);
        start
    }

    /// Notes that the access is not of the site's usual kind, and now and then goes to `often`.
    fn count_detour(&self, cold: &mut Emitter, often: u64) {
        let index = self.access.site as usize % SiteCache::DETOURS;
        cold.decrement_word(own(SITE_CACHE + offset_of!(SiteCache, detours) + 2 * index));
        cold.jump_if(Equal).bind(often);
    }

    /// Counts in a unit that one large object fills. Returns the branch that any other takes, and the search's address.
    fn uniform(&mut self, hot: &mut Emitter, cold: &mut Emitter, row: u16) -> (Unbound, u64) {
        hot.quad(op::ADD, R11, entry(offset_of!(FilterEntry, delta)));
        hot.long_op(op::MOVZX_BYTE, R10, entry(offset_of!(FilterEntry, way)));
        self.latest_lattice(hot, cold, row);
        cold.quad(op::TEST, R11, register(R11));
        let (mixed, search) = (cold.jump_if(Sign), cold.here);
        self.search_lattices(cold, Some(row));
        (mixed, search)
    }

    /// A group takes no detours: the agent counts whatever is not of its usual kind.
    fn group(&mut self, hot: &mut Emitter, cold: &mut Emitter, usual: Usual) {
        if let Usual::Large { row } | Usual::Uniform { row } = usual {
            let (mixed, _) = self.uniform(hot, cold, row);
            mixed.bind(cold.here);
            restore_address(cold);
            return self.call(cold, Event::Detours);
        }
        let last = groups::last_granule(self.access) / shadow::GRANULE;
        hot.shift_right(Long, R10, shadow::GRANULE.ilog2());
        hot.quad(op::LOAD, R9, entry(offset_of!(FilterEntry, values)));
        hot.quad(op::LEA, R9, indexed(R9, R10, 4, 0));
        hot.long_op(op::LOAD, R10, at(R9, 0));
        hot.test_byte(register(R10), shadow::SMALL as u8);
        hot.jump_if(Equal).bind(self.report_detours(cold));
        if last != 0 {
            hot.long_op(op::CMP, R10, at(R9, 4 * last as i32));
            hot.jump_if(NotEqual).bind(cold.here);
            self.call(cold, Event::Apart);
        }
        self.small(hot, Some(cold));
    }

    /// Leaves the entry's offset in r9, and the address's offset in its unit in r10.
    fn filter(&mut self, hot: &mut Emitter, cold: &mut Emitter) {
        let (unit, width) = (1 << count::filter_shift(), i32::from(self.access.width));
        let (start, countdown) = (offset_of!(FilterEntry, start), offset_of!(FilterEntry, countdown));
        let needs_line = sharing::is_on() && count::models_cache() && self.access.direction & wire::WRITES != 0;
        let check_exclusive = |code: &mut Emitter, offset: usize, missed: u64| {
            if needs_line {
                code.compare_byte(entry(offset + offset_of!(FilterEntry, exclusive)), 0);
                code.jump_if(Equal).bind(missed);
            }
        };
        let (missed, refill) = (cold.here, refill::stub());
        self.done.push(call_stub(cold, refill, self.access.word(Event::Miss)));

        find_entry(hot);
        hot.quad(op::LOAD, R10, register(R11));
        hot.quad(op::SUB, R10, entry(start));
        hot.arithmetic(Quad, Arithmetic::Compare, register(R10), unit - width);
        let may_straddle = width > 1 && !self.access.is_group();
        hot.jump_if(Above).bind(if may_straddle { cold.here } else { missed });
        if may_straddle {
            // The access may straddle this entry's unit and the next one's.
            cold.arithmetic(Quad, Arithmetic::Compare, register(R10), unit - 1);
            cold.jump_if(Above).bind(missed);
            cold.quad(op::LOAD, R10, entry(ENTRY_BYTES + start));
            cold.quad(op::SUB, R10, entry(start));
            cold.arithmetic(Quad, Arithmetic::Compare, register(R10), unit);
            cold.jump_if(NotEqual).bind(missed);
            check_exclusive(cold, ENTRY_BYTES, missed);
            let used = if sharing::is_on() { offset_of!(FilterEntry, seen) + 1 } else { countdown };
            cold.store_byte(entry(ENTRY_BYTES + used), u8::MAX);
            offset_in_unit(cold);
            cold.jump().bind(hot.here);
        }
        check_exclusive(hot, 0, missed);
        if sharing::is_on() {
            hot.decrement_word(entry(countdown));
            hot.jump_if(Equal).bind(missed);
        } else if count::models_cache() {
            hot.store_byte(entry(countdown), 1);
        }
        self.refill = refill.map(|_| (Emitter { here: missed + WORD_IN_CALL }, hot.here));
    }

    fn memo(&mut self, hot: &mut Emitter, cold: &mut Emitter, index: u16, scope: Scope) {
        let fixed = Memos::fixed_address();
        let memo = |field: usize| {
            let offset = usize::from(index) * size_of::<Memo>() + field;
            fixed.map_or(at(R9, offset as i32), |address| Place::Near(address + offset as u64))
        };
        let margin = |field: usize| own(SiteCache::margin_offset(index.into()) + field);
        let failed = cold.here;
        if fixed.is_none() {
            hot.quad(op::LOAD, R9, own(COUNTERS + offset_of!(Counters, memos.address)));
        }
        if scope == Scope::Address {
            self.call(cold, Event::OtherAddress);
            hot.quad(op::CMP, R11, memo(offset_of!(Memo, start)));
            hot.jump_if(NotEqual).bind(failed);
        } else {
            self.call(cold, Event::OtherObject);
            hot.quad(op::LOAD, R10, register(R11));
            hot.quad(op::SUB, R10, memo(offset_of!(Memo, start)));
            hot.quad(op::IMUL, R10, memo(offset_of!(Memo, multiplier)));
            hot.quad(op::CMP, R10, memo(offset_of!(Memo, limit)));
            hot.jump_if(AboveOrEqual).bind(cold.here);

            // Extends the memo upwards, and the lattice with it.
            let limit = at(R11, offset_of!(Lattice, limit) as i32 - offset_of!(Lattice, counts.accesses) as i32);
            cold.quad(op::CMP, R10, margin(offset_of!(Margin, reach)));
            cold.jump_if(AboveOrEqual).bind(failed);
            cold.quad(op::LEA, R11, at(R10, 1));
            cold.quad(op::STORE, R11, memo(offset_of!(Memo, limit)));
            cold.quad(op::LOAD, R11, margin(offset_of!(Margin, counter)));
            cold.quad(op::ADD, R10, margin(offset_of!(Margin, bias)));
            cold.quad(op::CMP, R10, limit);
            cold.quad(op::MOVE_IF_BELOW, R10, limit);
            cold.quad(op::STORE, R10, limit);
            cold.jump().bind(hot.here);
        }
        hot.increment(memo(offset_of!(Memo, accesses)));
    }

    /// Counts in the front table. The shadow's value is in r10. With no `cold`, all of it goes in `code`.
    fn small(&mut self, code: &mut Emitter, cold: Option<&mut Emitter>) {
        code.long_op(op::ADD, R11, register(R10));
        code.constant(R10, u64::from(self.access.site) << 32);
        code.quad(op::ADD, R11, register(R10));
        code.crc32(R10, R11);
        code.long_op(op::AND, R10, own(COUNTERS + offset_of!(Counters, front.mask)));
        code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, front.address)));
        code.quad(op::CMP, R11, at(R10, offset_of!(Slot, key) as i32));
        let (missed, hit) = (code.jump_if(NotEqual), code.here);
        code.increment(at(R10, offset_of!(Slot, accesses) as i32));
        let code = cold.unwrap_or_else(|| {
            self.done.push(code.jump());
            code
        });
        missed.bind(code.here);
        let found: [_; front::PLACES - 1] = core::array::from_fn(|last| {
            code.arithmetic(Quad, Arithmetic::Xor, register(R10), ((last ^ (last + 1)) * size_of::<Slot>()) as i32);
            code.quad(op::CMP, R11, at(R10, offset_of!(Slot, key) as i32));
            code.jump_if(Equal)
        });
        let tell = code.here;
        self.call(code, Event::SmallCell);
        found.into_iter().for_each(|branch| branch.bind(code.here));
        code.test_byte(at(R10, offset_of!(Slot, accesses) as i32), front::STRAYS - 1);
        code.jump_if(NotEqual).bind(hit);
        code.jump().bind(tell);
    }

    /// Counts the cell in r11 in the lattice that the site used last for the way in r10, and extends it upwards if need
    /// be. Otherwise it falls out of the cold code.
    fn latest_lattice(&mut self, hot: &mut Emitter, cold: &mut Emitter, row: u16) {
        let lattice = |field| own_element(NO_LATTICE + field, R10, 1);
        hot.quad(op::LOAD, R10, in_row(row, R10));
        let off_stride = position(hot, lattice);
        hot.quad(op::CMP, R9, lattice(offset_of!(Lattice, limit)));
        hot.jump_if(Above).bind(cold.here);
        cold.quad(op::CMP, R9, lattice(offset_of!(Lattice, reach)));
        let elsewhere = cold.jump_if(Above);
        cold.quad(op::STORE, R9, lattice(offset_of!(Lattice, limit)));
        cold.jump().bind(hot.here);
        hot.increment(lattice(offset_of!(Lattice, counts.accesses)));
        [off_stride, elsewhere].into_iter().for_each(|branch| branch.bind(cold.here));
    }

    /// Counts the cell in r11 in whichever lattice of its class has it, and keeps that one at hand in the row.
    fn search_lattices(&mut self, code: &mut Emitter, row: Option<u16>) {
        let lattice = |field: usize| at(R10, field as i32);
        code.quad(op::LOAD, R10, register(R11));
        code.shift_right(Quad, R10, wire::OFFSET_BITS);
        code.long_op(op::LEA, R10, at(R10, SiteCache::spread(self.access.site) as i32));
        code.arithmetic(Long, Arithmetic::And, register(R10), SiteCache::RECENT as i32 - 1);
        code.long_op(op::LOAD, R10, own_element(SITE_CACHE + offset_of!(SiteCache, recent), R10, 4));
        let try_next = code.here;
        code.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, segment)));
        code.arithmetic(Long, Arithmetic::Compare, lattice(offset_of!(Lattice, site)), self.access.site as i32);
        let unknown = code.jump_if(NotEqual);
        let off_stride = position(code, lattice);
        code.quad(op::CMP, R9, lattice(offset_of!(Lattice, reach)));
        let elsewhere = code.jump_if(Above);
        code.quad(op::CMP, R9, lattice(offset_of!(Lattice, limit)));
        code.quad(op::MOVE_IF_BELOW, R9, lattice(offset_of!(Lattice, limit)));
        code.quad(op::STORE, R9, lattice(offset_of!(Lattice, limit)));
        code.increment(lattice(offset_of!(Lattice, counts.accesses)));
        if let Some(row) = row.filter(|&row| row != 0) {
            code.quad(op::SUB, R10, own(COUNTERS + offset_of!(Counters, no_lattice)));
            way_of_cell(code, R9);
            code.quad(op::STORE, R10, in_row(row, R9));
        }
        self.done.push(code.jump());

        [off_stride, elsewhere].into_iter().for_each(|branch| branch.bind(code.here));
        code.long_op(op::LOAD, R10, lattice(offset_of!(Lattice, previous)));
        code.jump().bind(try_next);
        unknown.bind(code.here);
        self.call(code, Event::LargeCell);
    }
}
