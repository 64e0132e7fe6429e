//! Control flow: a block's entry, and its links to other blocks.
//!
//! A block starts with the check that [indirect branches](super::lookup) need, then one for the thread's attention
//! flag, then its body. Forward jumps skip both. Every loop has some other branch, so a signal never waits long.
//! Nothing here changes the flags unless they are dead.

use super::emit::{Arithmetic, Condition, Size, at, indexed, op, own, register};
use super::stubs::{self, ATTENTION, HOOK};
use super::translate::{Translator, emit_exit};
use super::{R9, R10, R11, RAX, RCX, RSP, lookup};
use crate::code_cache::{Branch, Location, Translation};
use crate::dispatch::Exit;
use crate::hooks::Active;
use crate::os;
use core::mem::offset_of;
use iced_x86::{Code, Instruction};

/// Where in its target's block a direct branch arrives.
#[derive(Clone, Copy, PartialEq)]
pub enum Landing {
    /// After a return, which may have been meant for another place.
    Check,
    /// The same, for a call through the linker's tables.
    CheckedCall,
    Call,
    Entry,
    Body,
}

impl Landing {
    pub fn of_jump(backward: bool) -> Self {
        if backward { Self::Entry } else { Self::Body }
    }

    pub fn address(self, block: &Translation) -> u64 {
        match self {
            Self::Check => block.check,
            Self::CheckedCall => block.check - lookup::BEFORE_CHECK,
            Self::Call => block.check + lookup::CALL_ENTRY,
            Self::Entry => entry_of(block.check),
            Self::Body => block.body,
        }
    }
}

/// Where the agent enters the block that has this check.
pub fn entry_of(check: u64) -> u64 {
    check + lookup::CHECK_BYTES
}

/// Points a branch somewhere else, while other threads may be running it. `end` is the address after it.
pub fn patch(end: u64, target: u64) {
    // SAFETY: `link` keeps the displacement inside one fetch unit, where a four-byte store is atomic.
    unsafe {
        core::arch::asm!("mov [{}], {:e}", in(reg) end - 4, in(reg) target.wrapping_sub(end), options(nostack, preserves_flags));
    }
}

impl Translator<'_> {
    /// Emits the two checks, and returns the addresses of the first and of the body.
    pub fn entry(&mut self, flags_live: bool) -> (u64, u64) {
        self.mark(self.source.pc, false);
        let location = self.location(self.source.pc);
        let check = lookup::check(&mut self.hot, location);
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
        (check, self.hot.here)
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
    pub fn link<const N: usize>(&mut self, opcode: &[u8; N], target: Location, landing: Landing) {
        let straddle = (self.hot.here + opcode.len() as u64).wrapping_neg() % 16;
        if straddle < 4 {
            self.hot.pad(straddle);
        }
        let branch = self.hot.branch(opcode);
        let stub = match landing {
            Landing::Check => lookup::check(&mut self.cold, target),
            Landing::CheckedCall => lookup::check(&mut self.cold, target) - lookup::BEFORE_CHECK,
            _ => self.cold.here,
        };
        branch.bind(stub);
        if landing == Landing::Call {
            lookup::store_return_address(&mut self.cold);
        }
        let word = Exit::Link.word((self.branches.len() as u64) << 1 | u64::from(target.bare));
        emit_exit(&mut self.cold, word, target.pc);
        self.branches.push(Branch::new(branch.0, stub, landing));
    }

    /// Translates a near branch, and returns whether the next instruction can follow. `None` for anything else.
    pub fn branch(&mut self, instruction: &Instruction) -> Option<bool> {
        let target = self.location(instruction.near_branch_target());
        let landing = Landing::of_jump(target.pc <= instruction.ip());
        if instruction.is_jcc_short_or_near() {
            self.link(&[0x0f, 0x80 + instruction.condition_code() as u8 - 1], target, landing);
            return Some(true);
        }
        if instruction.is_jcx_short() || instruction.is_loop() || instruction.is_loopcc() {
            self.hot.bytes(&self.source.from(instruction.ip())[..instruction.len() - 1]);
            self.hot.bytes(&[5]);
            let not_taken = self.hot.jump();
            self.link(&[0xe9], target, landing);
            not_taken.bind(self.hot.here);
            return Some(true);
        }
        match instruction.code() {
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => self.link(&[0xe9], target, landing),
            Code::Xbegin_rel32 => {
                // A transaction may always abort, and the program then takes its ordinary path.
                self.hot.constant(RAX, 0);
                self.link(&[0xe9], target, landing);
            }
            Code::Call_rel32_64 => self.call(instruction, |this| this.link(&[0xe8], target, Landing::Call)),
            Code::Jmp_rm64 => {
                self.branch_target(instruction);
                self.leave_hook_if_jumped_out();
                match self.linked_function(instruction) {
                    Some(function) => self.link(&[0xe9], function, Landing::Check),
                    None => lookup::jump(&mut self.hot, self.source.bare),
                }
            }
            Code::Call_rm64 if let Some(function) = self.linked_function(instruction) => {
                self.branch_target(instruction);
                self.call(instruction, |this| this.link(&[0xe8], function, Landing::CheckedCall));
            }
            Code::Call_rm64 => {
                self.branch_target(instruction);
                lookup::guess_for_call(&mut self.hot, self.source.bare);
                self.call(instruction, |this| this.hot.call_register(R9));
            }
            Code::Retnq | Code::Retnq_imm16 => self.return_(instruction),
            _ => return None,
        }
        Some(false)
    }

    /// Where a branch through the linker's tables leads now. That is only a guess, which the block there checks.
    fn linked_function(&mut self, instruction: &Instruction) -> Option<Location> {
        let pc = self.is_in_linker_tables(instruction).then(|| os::read(instruction.memory_displacement64()))??;
        let code = self.source.from(pc);
        // An entry that is not bound yet leads to a `push` of its number.
        let is_unbound = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code).starts_with(b"\x68");
        self.is_early |= is_unbound;
        (!is_unbound).then(|| self.location(pc))
    }

    fn call(&mut self, instruction: &Instruction, emit_call: impl FnOnce(&mut Self)) {
        let back = self.location(instruction.next_ip());
        let entry = lookup::before_call(&mut self.hot, back);
        emit_call(self);
        lookup::after_call(&mut self.hot, entry, back.bare);
        self.link(&[0xe9], back, Landing::Check);
    }

    fn return_(&mut self, instruction: &Instruction) {
        let (bare, arguments) = (self.source.bare, i32::from(instruction.immediate16()));
        let pops_arguments = instruction.code() == Code::Retnq_imm16;
        self.hot.quad(op::LOAD, R11, at(RSP, 0));
        if bare {
            self.hot.quad(op::CMP, RSP, own(HOOK + offset_of!(Active, stack_pointer)));
            let leaves = self.hot.jump_if(Condition::AboveOrEqual);
            if pops_arguments {
                leaves.bind(self.cold.here);
                self.cold.quad(op::LEA, RSP, at(RSP, arguments));
            }
            if pops_arguments { self.cold.jump() } else { leaves }.bind(stubs::address(&stubs::memops_hook_return));
        }
        if pops_arguments {
            self.hot.quad(op::LEA, RSP, at(RSP, 8 + arguments));
            lookup::jump(&mut self.hot, bare);
        } else {
            lookup::return_(&mut self.hot, bare);
        }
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
}
