//! The code that counts a hot site's access without leaving translated code.
//!
//! A site with a [memo](crate::count::memos) checks the filter and then that. Any other has three steps:
//!
//! 1. The thread's filter says that the line is in the modelled cache. A miss goes to a routine or to the agent.
//! 2. The address becomes a cell: by the filter's delta if one large object fills the line, or else by the shadow.
//! 3. A small cell is counted in the thread's front table, and any other in a lattice.
//!
//! Only the way that the site mostly went while it warmed up is its own code, and any other is a *detour* through the
//! shared [`routines`]. A site that often takes one warms up again.

use super::counting::{WORD_IN_CALL, call, call_stub};
use super::emit::Condition::{Above, AboveOrEqual, Equal, NotEqual};
use super::emit::Size::{Long, Quad};
use super::emit::{Arithmetic, Emitter, Place, Unbound, at, indexed, op, own, own_element, register};
use super::{R9, R10, R11, THREAD, routines, stubs};
use crate::count::filter::{ENTRIES, FilterEntry, WAY_MASK, WAY_SHIFT};
use crate::count::memos::{Margin, Memos};
use crate::count::{self, Access, Counters, Event, Scope, SiteCache, Usual, groups, heat};
use crate::sharing;
use crate::thread::{Block, Public, Thread};
use core::mem::offset_of;
use memops_wire::{self as wire, Lattice, Memo, Slot, shadow};

pub const FILTER: usize = offset_of!(Block, public) + offset_of!(Public, filter);
pub const COUNTERS: usize = THREAD + offset_of!(Thread, counters);
const NO_LATTICE: usize = offset_of!(Block, public) + offset_of!(Public, no_lattice);
const ENTRY_BYTES: usize = size_of::<FilterEntry>();
// These offsets take one byte in an instruction.
const _: () = assert!(FILTER + ENTRY_BYTES <= 128);

/// Counts the access at the address in r11.
pub fn count(hot: &mut Emitter, cold: &mut Emitter, access: Access, usual: Usual) {
    let mut site = Site::new(access);
    site.filter(hot, cold);
    match usual {
        Usual::Small => {
            site.look_up(hot, cold);
            hot.jump_if(Equal).bind(cold.here);
            site.detour(cold, &routines::memops_detour, 0);
            site.small(hot, cold);
        }
        Usual::Large { row } => {
            site.look_up(hot, cold);
            hot.jump_if(NotEqual).bind(cold.here);
            site.detour(cold, &routines::memops_detour, row);
            hot.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, extents)));
            hot.quad(op::ADD, R11, at(R10, offset_of!(shadow::Extent, delta) as i32));
            hot.quad(op::LOAD, R10, register(R11));
            hot.shift_right(Quad, R10, WAY_SHIFT);
            hot.arithmetic(Long, Arithmetic::And, register(R10), WAY_MASK.into());
            site.latest_lattice(hot, cold, row);
        }
        Usual::Uniform { row } => {
            hot.quad(op::ADD, R11, entry(offset_of!(FilterEntry, delta)));
            hot.long_op(op::MOVZX_BYTE, R10, entry(offset_of!(FilterEntry, way)));
            site.latest_lattice(hot, cold, row);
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

/// The inline code of one site, while it is being written.
struct Site {
    access: Access,
    /// Branches to the end of it.
    done: [Option<Unbound>; 4],
    /// For the routine that takes a miss: where to write how far before the end the filter's check is over, and that address.
    refill: Option<(Emitter, u64)>,
}

impl Site {
    fn new(access: Access) -> Self {
        Self { access, done: [None; 4], refill: None }
    }

    fn finish(self, end: u64) {
        self.done.into_iter().flatten().for_each(|branch| branch.bind(end));
        if let Some((mut distance, checked)) = self.refill {
            distance.bytes(&[u8::try_from(end - checked).expect("the code of a site is short")]);
        }
    }

    fn ends_with(&mut self, branch: Unbound) {
        *self.done.iter_mut().find(|free| free.is_none()).expect("a site has few ways out") = Some(branch);
    }

    fn call(&mut self, code: &mut Emitter, event: Event) {
        self.ends_with(call(code, event, self.access));
    }

    fn detour(&mut self, code: &mut Emitter, routine: &u8, row: u16) {
        self.ends_with(call_stub(code, Some(stubs::address(routine)), routines::detour_word(self.access, row)));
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
        let (missed, refill) = (cold.here, routines::refill());
        self.ends_with(call_stub(cold, refill, self.access.word(Event::Miss)));

        hot.shifted_right(R9, R11, count::filter_shift() - ENTRY_BYTES.ilog2());
        hot.arithmetic(Long, Arithmetic::And, register(R9), ((ENTRIES - 1) * ENTRY_BYTES) as i32);
        hot.quad(op::LOAD, R10, register(R11));
        hot.quad(op::SUB, R10, entry(start));
        hot.arithmetic(Quad, Arithmetic::Compare, register(R10), unit - width);
        let may_straddle = !self.access.is_group() && heat::is_misaligned(self.access.site);
        hot.jump_if(Above).bind(if may_straddle { cold.here } else { missed });
        if may_straddle {
            // The access may be in this entry's unit and the next one's.
            cold.arithmetic(Quad, Arithmetic::Compare, register(R10), unit - 1);
            cold.jump_if(Above).bind(missed);
            cold.quad(op::LOAD, R10, entry(ENTRY_BYTES + start));
            cold.quad(op::SUB, R10, entry(start));
            cold.arithmetic(Quad, Arithmetic::Compare, register(R10), unit);
            cold.jump_if(NotEqual).bind(missed);
            check_exclusive(cold, ENTRY_BYTES, missed);
            let used = if sharing::is_on() { offset_of!(FilterEntry, seen) + 1 } else { countdown };
            cold.store_byte(entry(ENTRY_BYTES + used), u8::MAX);
            cold.long_op(op::LOAD, R10, register(R11));
            cold.arithmetic(Long, Arithmetic::And, register(R10), unit - 1);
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

    /// From the offset in r10 to the shadow's value in r10. The flags say "not equal" for a small cell.
    fn look_up(&mut self, hot: &mut Emitter, cold: &mut Emitter) {
        hot.shift_right(Long, R10, shadow::GRANULE.ilog2());
        hot.quad(op::LOAD, R9, entry(offset_of!(FilterEntry, values)));
        // Rounding up reaches the highest part's granule, however the address is aligned.
        match groups::farthest(self.access).div_ceil(shadow::GRANULE) {
            0 => hot.long_op(op::LOAD, R10, indexed(R9, R10, 4, 0)),
            last => {
                hot.quad(op::LEA, R9, indexed(R9, R10, 4, 0));
                hot.long_op(op::LOAD, R10, at(R9, 0));
                hot.long_op(op::CMP, R10, at(R9, 4 * last as i32));
                hot.jump_if(NotEqual).bind(cold.here);
                self.call(cold, Event::Apart);
            }
        }
        hot.test_low_byte(R10, shadow::SMALL as u8);
    }

    /// Counts in the front table. The shadow's value is in r10.
    fn small(&mut self, hot: &mut Emitter, cold: &mut Emitter) {
        hot.long_op(op::ADD, R11, register(R10));
        hot.constant(R10, u64::from(self.access.site) << 32);
        hot.quad(op::ADD, R11, register(R10));
        hot.crc32(R10, R11);
        hot.long_op(op::AND, R10, own(COUNTERS + offset_of!(Counters, front.mask)));
        hot.quad(op::ADD, R10, own(COUNTERS + offset_of!(Counters, front.address)));
        hot.quad(op::CMP, R11, at(R10, offset_of!(Slot, key) as i32));
        hot.jump_if(NotEqual).bind(cold.here);
        hot.increment(at(R10, offset_of!(Slot, accesses) as i32));
        self.ends_with(cold.load_label(R9));
        cold.jump().bind(stubs::address(&routines::memops_probe));
    }

    /// Counts the cell in r11 in the lattice that the site used last for the way in r10, and extends it upwards if need
    /// be.
    fn latest_lattice(&mut self, hot: &mut Emitter, cold: &mut Emitter, row: u16) {
        let (lattice, elsewhere) = (|field| own_element(NO_LATTICE + field, R10, 1), cold.here);
        self.detour(cold, &routines::memops_search_lattices, row);
        hot.quad(op::LOAD, R10, own_element(SiteCache::row_offset(row.into()), R10, 8));
        hot.quad(op::LOAD, R9, register(R11));
        hot.quad(op::SUB, R9, lattice(offset_of!(Lattice, first)));
        hot.long_op(op::TEST, R9, lattice(offset_of!(Lattice, low_bits)));
        hot.jump_if(NotEqual).bind(elsewhere);
        hot.quad(op::IMUL, R9, lattice(offset_of!(Lattice, inverse)));
        hot.quad(op::CMP, R9, lattice(offset_of!(Lattice, limit)));
        hot.jump_if(Above).bind(cold.here);
        cold.quad(op::CMP, R9, lattice(offset_of!(Lattice, reach)));
        cold.jump_if(Above).bind(elsewhere);
        cold.quad(op::STORE, R9, lattice(offset_of!(Lattice, limit)));
        cold.jump().bind(hot.here);
        hot.increment(lattice(offset_of!(Lattice, counts.accesses)));
    }
}
