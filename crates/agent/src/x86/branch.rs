//! Control flow: a block's entry, its links to other blocks, and the lookup of indirect targets.
//!
//! A block starts with a tag, which is its negated address, then a check for the thread's attention flag, then its
//! body. Forward branches skip the check. Every loop has a backward or an indirect branch, so a signal never waits
//! long. Nothing here changes the flags unless they are dead.

use super::emit::{Arithmetic, Condition, Emitter, Place, Size, at, indexed, op, own, register};
use super::stubs::{self, ATTENTION, HOOK};
use super::translate::{Translator, emit_exit};
use super::{R9, R10, R11, RAX, RCX, RSP, hash};
use crate::code_cache::{Branch, Location};
use crate::dispatch::Exit;
use crate::hooks::Active;
use core::mem::offset_of;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use iced_x86::{Code, Instruction};
use memops_wire::CODE;

const TAG_BYTES: u64 = 8;
const TABLE_ENTRIES: u64 = 1 << 16;
/// The cache starts with a tag that matches no address, then the table for ordinary code and the one for bare code.
pub const TABLE_OFFSET: u64 = 64;
pub const LOOKUP_BYTES: u64 = TABLE_OFFSET + 2 * 4 * TABLE_ENTRIES;

/// The two places in which a table may hold the offset of a location's tag.
pub struct Lookup {
    slots: [&'static AtomicU32; 2],
    pc: u64,
}

fn table(bare: bool) -> u64 {
    TABLE_OFFSET + u64::from(bare) * 4 * TABLE_ENTRIES
}

impl Lookup {
    pub fn start() {
        Emitter { here: CODE }.bytes(&0x8000_0000_0000_0001u64.to_le_bytes());
    }

    pub fn of(location: Location) -> Self {
        let sum = hash(location.pc);
        let slots = [sum, sum.swap_bytes()].map(|sum| {
            let address = CODE + table(location.bare) + 4 * (u64::from(sum) % TABLE_ENTRIES);
            // SAFETY: the tables are mapped for good.
            unsafe { &*(address as *const AtomicU32) }
        });
        Self { slots, pc: location.pc }
    }

    pub fn entry_of(tag: u64) -> u64 {
        tag + TAG_BYTES
    }

    /// The entry of the location's block, if the table has it.
    pub fn find(&self) -> Option<u64> {
        let tags = self.slots.iter().map(|slot| CODE + u64::from(slot.load(Acquire)));
        // SAFETY: a slot holds the offset of a tag, which stays until every thread has left the cache.
        tags.into_iter()
            .find(|&tag| unsafe { (tag as *const u64).read() } == self.pc.wrapping_neg())
            .map(Self::entry_of)
    }

    pub fn insert(&self, tag: u64) {
        let empty = self.slots.iter().find(|slot| slot.load(Relaxed) == 0);
        // Alternating between the two places lets three targets that collide find other places in time.
        empty.unwrap_or(&self.slots[super::ticks() as usize % 2]).store((tag - CODE) as u32, Release);
    }

    pub fn remove(&self, tag: u64) {
        for slot in self.slots.iter().filter(|slot| u64::from(slot.load(Relaxed)) == tag - CODE) {
            slot.store(0, Release);
        }
    }
}

/// Points a branch somewhere else, while other threads may be running it. `end` is the address after it.
pub fn patch(end: u64, target: u64) {
    // SAFETY: `link` keeps the displacement inside one fetch unit, where a four-byte store is atomic.
    unsafe {
        core::arch::asm!("mov [{}], {:e}", in(reg) end - 4, in(reg) target.wrapping_sub(end), options(nostack, preserves_flags));
    }
}

impl Translator<'_> {
    /// Emits the tag and the check for attention, and returns the addresses of the tag and of the body.
    pub fn entry(&mut self, flags_live: bool) -> (u64, u64) {
        let tag = (self.hot.here + TAG_BYTES).next_multiple_of(16) - TAG_BYTES;
        self.hot.here = tag;
        self.mark(self.source.pc, false);
        self.hot.bytes(&self.source.pc.wrapping_neg().to_le_bytes());
        let attend = self.cold.here;
        if flags_live {
            self.hot.quad(op::LOAD, R9, register(RCX));
            self.hot.long_op(op::LOAD, RCX, own(ATTENTION));
            self.hot.skip_if_rcx_is_zero(|code| code.jump().bind(attend));
            self.hot.quad(op::LOAD, RCX, register(R9));
            self.cold.quad(op::LOAD, RCX, register(R9));
        } else {
            self.hot.arithmetic(Size::Long, Arithmetic::Compare, own(ATTENTION), 0);
            self.hot.jump_if(Condition::NotEqual).bind(attend);
        }
        emit_exit(&mut self.cold, Exit::Jump.word(self.source.bare.into()), self.source.pc);
        (tag, self.hot.here)
    }

    /// Emits a comparison of the program's code with what it is now.
    pub fn check_unchanged(&mut self, end: u64) {
        let (pc, changed) = (self.source.pc, self.cold.here);
        self.cold.quad(op::LOAD, RCX, register(R9));
        emit_exit(&mut self.cold, Exit::Changed.word(self.source.bare.into()), pc);
        self.hot.quad(op::LOAD, R9, register(RCX));
        self.hot.constant(R11, pc);
        // Words overlap so as to end with the block. A shorter block compares its neighbours too.
        let last = (end - 8).max(self.source.start);
        for address in (pc..end).step_by(8).map(|address| address.min(last)) {
            let word = u64::from_le_bytes(*self.source.from(address).first_chunk().expect("a mapping is whole pages"));
            self.hot.quad(op::LOAD, R10, at(R11, address.wrapping_sub(pc) as i32));
            self.hot.constant(RCX, word.wrapping_neg());
            self.hot.quad(op::LEA, RCX, indexed(RCX, R10, 1, 0));
            self.hot.skip_if_rcx_is_zero(|code| code.jump().bind(changed));
        }
        self.hot.quad(op::LOAD, RCX, register(R9));
    }

    /// Emits a branch to a stub that finds its target, until the code cache points it at the target itself.
    pub fn link(&mut self, opcode: &[u8], target: Location, backward: bool) {
        let straddle = (self.hot.here + opcode.len() as u64).wrapping_neg() % 16;
        self.hot.pad(if straddle < 4 { straddle } else { 0 });
        let branch = self.hot.branch(opcode);
        let stub = self.cold.here;
        branch.bind(stub);
        emit_exit(
            &mut self.cold,
            Exit::Link.word((self.branches.len() as u64) << 1 | u64::from(target.bare)),
            target.pc,
        );
        self.branches.push(Branch::new(branch.0, stub, backward));
    }

    /// Translates a near branch, and returns whether the next instruction can follow. `None` for anything else.
    pub fn branch(&mut self, instruction: &Instruction) -> Option<bool> {
        let target = self.location(instruction.near_branch_target());
        let backward = target.pc <= instruction.ip();
        if instruction.is_jcc_short_or_near() {
            self.link(&[0x0f, 0x80 + instruction.condition_code() as u8 - 1], target, backward);
            return Some(true);
        }
        if instruction.is_jcx_short() || instruction.is_loop() || instruction.is_loopcc() {
            self.hot.bytes(&self.source.from(instruction.ip())[..instruction.len() - 1]);
            self.hot.bytes(&[5]);
            let not_taken = self.hot.jump();
            self.link(&[0xe9], target, backward);
            not_taken.bind(self.hot.here);
            return Some(true);
        }
        match instruction.code() {
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => self.link(&[0xe9], target, backward),
            Code::Xbegin_rel32 => {
                // A transaction may always abort, and the program then takes its ordinary path.
                self.hot.constant(RAX, 0);
                self.link(&[0xe9], target, backward);
            }
            Code::Call_rel32_64 => {
                self.push_return_address(instruction);
                self.link(&[0xe9], target, backward);
            }
            Code::Jmp_rm64 => {
                self.branch_target(instruction);
                self.leave_hook_if_jumped_out();
                self.lookup();
            }
            Code::Call_rm64 => {
                self.branch_target(instruction);
                self.push_return_address(instruction);
                self.lookup();
            }
            Code::Retnq | Code::Retnq_imm16 => self.return_(instruction),
            _ => return None,
        }
        Some(false)
    }

    fn push_return_address(&mut self, instruction: &Instruction) {
        self.hot.constant(R10, instruction.next_ip());
        self.hot.push(R10);
    }

    fn return_(&mut self, instruction: &Instruction) {
        if self.source.bare {
            self.hot.quad(op::CMP, RSP, own(HOOK + offset_of!(Active, stack_pointer)));
        }
        self.hot.pop(R11);
        if instruction.code() == Code::Retnq_imm16 {
            self.hot.quad(op::LEA, RSP, at(RSP, instruction.immediate16().into()));
        }
        if self.source.bare {
            self.hot.jump_if(Condition::AboveOrEqual).bind(stubs::address(&stubs::memops_hook_return));
        }
        self.lookup();
    }

    /// `longjmp` and exceptions leave a hooked function by raising the stack pointer and jumping.
    fn leave_hook_if_jumped_out(&mut self) {
        if self.source.bare {
            self.hot.quad(op::CMP, RSP, own(HOOK + offset_of!(Active, stack_pointer)));
            self.hot.jump_if(Condition::Above).bind(self.cold.here);
            self.cold.constant(R10, Exit::Jump.word(0));
            self.cold.jump().bind(stubs::address(&stubs::memops_exit));
        }
    }

    /// Jumps to the translation of the address in r11.
    fn lookup(&mut self) {
        let miss = if self.source.bare { &stubs::memops_bare_lookup_miss } else { &stubs::memops_lookup_miss };
        let code = &mut self.hot;
        code.constant(R10, 0);
        code.crc32(R10, R11);
        code.long_op(op::MOVZX_WORD, R10, register(R10));
        code.quad(op::LEA, R9, Place::Near(CODE));
        code.long_op(op::LOAD, R10, indexed(R9, R10, 4, table(self.source.bare) as i32));
        code.quad(op::LEA, R10, indexed(R9, R10, 1, TAG_BYTES as i32));
        code.quad(op::LOAD, R9, register(RCX));
        code.quad(op::LOAD, RCX, at(R10, -(TAG_BYTES as i32)));
        code.quad(op::LEA, RCX, indexed(RCX, R11, 1, 0));
        code.skip_if_rcx_is_zero(|code| code.jump().bind(stubs::address(miss)));
        code.quad(op::LOAD, RCX, register(R9));
        code.jump_to_register(R10);
    }
}
