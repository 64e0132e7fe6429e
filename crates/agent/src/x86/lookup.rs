//! Finding the translation of an indirect branch's target, which is in r11. Nothing here changes the flags.
//!
//! A branch goes wherever its table says, and the block there checks that it is the one wanted. So a table's entry may
//! be stale or another target's, and an empty one leads to a stub at the start of the cache.
//!
//! Calls and returns stay calls and returns, which the processor predicts well. A call pushes an address in the cache,
//! and the first instruction at its target replaces that with the program's own. The call also leaves the address in
//! the thread's table of returns, at an index taken from the stack pointer, for the return to put back.

use super::emit::{Emitter, Place, at, indexed, op, own_element, register};
use super::{R9, R10, R11, RCX, RSP, hash, stubs};
use crate::code_cache::Location;
use crate::memory;
use crate::thread::Block;
use core::cell::Cell;
use core::mem::offset_of;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use memops_wire::{CODE, PAGE};

const TABLE_ENTRIES: u64 = 1 << 16;
const JUMP_BYTES: u64 = 5;
/// The cache starts with a page of stubs, then the table for ordinary code and the one for bare code.
pub const LOOKUP_BYTES: u64 = table(true) + 4 * TABLE_ENTRIES;

/// From a block's check: back to its entry for indirect calls, and on to the address that it compares, to its entry
/// for direct calls, and to its end.
pub const BEFORE_CHECK: u64 = 4;
pub const CHECKED_ADDRESS: u64 = 5;
pub const CALL_ENTRY: u64 = 25;
pub const CHECK_BYTES: u64 = 29;

/// The offset of a table in the cache.
pub const fn table(bare: bool) -> u64 {
    PAGE + bare as u64 * 4 * TABLE_ENTRIES
}

/// What the entries of a table count from: a check that no target passes.
pub const fn origin(bare: bool) -> u64 {
    CODE + 64 + bare as u64 * 64
}

/// The same, for a table of returns.
pub const fn origin_of_returns(bare: bool) -> u64 {
    CODE + 192 + bare as u64 * 64
}

/// A thread's tables of returns, for ordinary and for bare code, by the low 16 bits of the stack pointer.
#[repr(C, align(4096))]
pub struct Returns([Table; 2]);

/// A return may read a few entries past those that a call can write.
type Table = [Cell<u32>; (1 << 16) + 16];

impl Returns {
    /// From the start of the block, for a call.
    const fn offset(bare: bool) -> usize {
        offset_of!(Block, returns) + bare as usize * size_of::<Table>()
    }

    /// The same for a return, whose stack pointer is a word lower.
    pub const fn offset_at_return(bare: bool) -> usize {
        Self::offset(bare) + size_of::<[u32; 8]>()
    }

    /// # Safety
    /// The tables' thread is not in the cache.
    pub unsafe fn clear(&self) {
        // SAFETY: these are whole pages, in which zeros are valid.
        unsafe { memory::discard(self.0.as_ptr() as u64, size_of::<Self>() as u64) };
    }
}

/// The two places in which a table may hold a location's block. Translated code tries the first.
pub struct Lookup {
    slots: [&'static AtomicU32; 2],
    location: Location,
}

impl Lookup {
    pub fn start() {
        for bare in [false, true] {
            let mut code = Emitter { here: origin(bare) - JUMP_BYTES - BEFORE_CHECK };
            // Unlike an address that is not canonical, the stub's own is never among the program's wild pointers.
            let never = check(&mut code, Location { pc: origin(bare), bare });
            code.here = origin_of_returns(bare);
            restore_return_address(&mut code);
            code.jump().bind(never);
        }
    }

    pub fn of(location: Location) -> Self {
        let sum = hash(location.pc);
        let slots = [sum, sum.swap_bytes()].map(|sum| {
            let address = CODE + table(location.bare) + 4 * (u64::from(sum) % TABLE_ENTRIES);
            // SAFETY: the tables are mapped for good.
            unsafe { &*(address as *const AtomicU32) }
        });
        Self { slots, location }
    }

    fn entry_for(&self, check: u64) -> u32 {
        (check - origin(self.location.bare)) as u32
    }

    /// The check of the location's block, if the table has it.
    pub fn find(&self) -> Option<u64> {
        let mut checks = self.slots.iter().map(|slot| origin(self.location.bare) + u64::from(slot.load(Acquire)));
        // SAFETY: a slot leads to a check, which stays until every thread has left the cache.
        let compared = |check: u64| unsafe { ((check + CHECKED_ADDRESS) as *const u64).read_unaligned() };
        checks.find(|&check| compared(check) == 1u64.wrapping_sub(self.location.pc))
    }

    pub fn insert(&self, check: u64) {
        let empty = self.slots.iter().find(|slot| slot.load(Relaxed) == 0);
        // Alternating between the two places lets three targets that collide find other places in time.
        empty.unwrap_or(&self.slots[super::ticks() as usize % 2]).store(self.entry_for(check), Release);
    }

    pub fn remove(&self, check: u64) {
        for slot in self.slots.iter().filter(|slot| slot.load(Relaxed) == self.entry_for(check)) {
            slot.store(0, Release);
        }
    }
}

/// The stub that tries both places. It takes the program's rcx in r9.
fn search(bare: bool) -> u64 {
    stubs::address(if bare { &stubs::memops_bare_search } else { &stubs::memops_search })
}

/// Emits what a block starts with, and returns the address of its check.
pub fn check(code: &mut Emitter, Location { pc, bare }: Location) -> u64 {
    let (mismatch, start) = (code.here, code.here + JUMP_BYTES + BEFORE_CHECK);
    code.jump().bind(search(bare));
    store_return_address(code);
    code.quad(op::LOAD, R9, register(RCX));
    code.wide_constant(RCX, 1u64.wrapping_sub(pc));
    code.quad(op::LEA, RCX, indexed(RCX, R11, 1, 0));
    code.jump_unless_rcx_is_one(mismatch);
    code.quad(op::LOAD, RCX, register(R9));
    code.skip_four_bytes();
    store_return_address(code);
    assert!(code.here == start + CHECK_BYTES);
    start
}

/// A call has the program's return address in r10.
pub fn store_return_address(code: &mut Emitter) {
    code.quad(op::STORE, R10, at(RSP, 0));
}

/// A return leaves the stack as the program's own would.
fn restore_return_address(code: &mut Emitter) {
    code.quad(op::STORE, R11, at(RSP, -8));
}

/// Leaves in r9 the address of the check that the table has for the target, less `before`.
fn guess(code: &mut Emitter, bare: bool, before: u64) {
    code.constant(R10, 0);
    code.crc32(R10, R11);
    code.long_op(op::MOVZX_WORD, R10, register(R10));
    code.quad(op::LEA, R9, Place::Near(origin(bare) - before));
    code.long_op(op::LOAD, R10, indexed(R9, R10, 4, (CODE + table(bare) + before - origin(bare)) as i32));
    code.quad(op::LEA, R9, indexed(R9, R10, 1, 0));
}

pub fn jump(code: &mut Emitter, bare: bool) {
    guess(code, bare, 0);
    code.jump_to_register(R9);
}

/// Leaves in r9 the address to call.
pub fn guess_for_call(code: &mut Emitter, bare: bool) {
    guess(code, bare, BEFORE_CHECK);
}

/// Returns the place of the entry that it stores in the table of returns, for [`after_call`] to fill in.
pub fn before_call(code: &mut Emitter, back: Location) -> Emitter {
    code.long_op(op::MOVZX_WORD, R10, register(RSP));
    code.store_long(own_element(Returns::offset(back.bare), R10, 4), 0);
    let entry = Emitter { here: code.here - 4 };
    code.constant(R10, back.pc);
    entry
}

/// A jump to a check must follow.
pub fn after_call(code: &mut Emitter, mut entry: Emitter, bare: bool) {
    entry.bytes(&((code.here - origin_of_returns(bare)) as u32).to_le_bytes());
    restore_return_address(code);
}

/// The return address is in r11, and still on the stack.
pub fn return_(code: &mut Emitter, bare: bool) {
    code.long_op(op::MOVZX_WORD, R10, register(RSP));
    code.long_op(op::LOAD, R10, own_element(Returns::offset_at_return(bare), R10, 4));
    code.quad(op::LEA, R9, Place::Near(origin_of_returns(bare)));
    code.quad(op::LEA, R10, indexed(R9, R10, 1, 0));
    code.quad(op::STORE, R10, at(RSP, 0));
    code.bytes(&[0xc3]);
}
