//! Memory operands: computing their address, and moving those that depend on where the code is or on `%gs`.

use super::emit::{self, Place, Register, indexed, op, own, register};
use super::translate::{BORROWED, Held, Translator, borrowed_index};
use super::{CONTEXT, Context, R10, R11, RSI};
use core::mem::offset_of;
use iced_x86::{Code, Encoder, Instruction, OpKind, Register as Named};

/// The index of the explicit memory operand.
pub fn memory_operand(instruction: &Instruction) -> Option<u32> {
    (0..instruction.op_count()).find(|&index| instruction.op_kind(index) == OpKind::Memory)
}

fn general(named: Named) -> Option<Register> {
    named.is_gpr().then(|| named.full_register().number())
}

impl Translator<'_> {
    /// Leaves the address of the memory operand in r11, without any vector index, and the flags as they are.
    pub fn address(&mut self, instruction: &Instruction) {
        let (base, index) = (general(instruction.memory_base()), general(instruction.memory_index()));
        let displacement = instruction.memory_displacement64();
        if base.is_none() && index.is_none() {
            self.hot.constant(R11, displacement);
        } else {
            base.into_iter().chain(index).for_each(|number| self.load(number));
            let index = index.map(|number| (number, instruction.memory_index_scale()));
            let place = Place::Memory { segment: None, base, index, displacement: displacement as i32 };
            if instruction.memory_base().is_gpr32() || instruction.memory_index().is_gpr32() {
                self.hot.long_op(op::LEA, R11, place);
            } else {
                self.hot.quad(op::LEA, R11, place);
            }
        }
        self.held[2] = Held::Nothing;
        let segment_base = match instruction.segment_prefix() {
            Named::FS => offset_of!(Context, fs_base),
            Named::GS => offset_of!(Context, gs_base),
            _ => return,
        };
        self.hot.quad(op::LOAD, R10, own(CONTEXT + segment_base));
        self.hot.quad(op::LEA, R11, indexed(R11, R10, 1, 0));
        self.held[1] = Held::Nothing;
    }

    /// Leaves the target of an indirect branch in r11.
    pub fn branch_target(&mut self, instruction: &Instruction) {
        if let Some(number) = general(instruction.op0_register()) {
            self.load(number);
            self.hot.quad(op::LOAD, R11, register(number));
        } else {
            self.address(instruction);
            self.hot.quad(op::LOAD, R11, emit::at(R11, 0));
        }
    }

    /// Emits an instruction whose operand is relative to rip or `%gs`, with the address in a register instead.
    /// Returns false for any other instruction.
    pub fn relocated(&mut self, instruction: &Instruction, read: [bool; 3]) -> bool {
        let uses_gs = instruction.segment_prefix() == Named::GS && instruction.mnemonic() != iced_x86::Mnemonic::Lea;
        if memory_operand(instruction).is_none() || !(instruction.is_ip_rel_memory_operand() || uses_gs) {
            return false;
        }
        if instruction.code() == Code::Lea_r64_m {
            self.hot.constant(instruction.op0_register().number(), instruction.memory_displacement64());
            return true;
        }
        let operands = || (0..instruction.op_count()).map(|index| instruction.op_register(index));
        let free = (0..3).rev().find(|&index| operands().all(|named| borrowed_index(named) != Some(index)));
        let free = free.expect("an instruction with a memory operand has at most two general registers");
        // An instruction that names ah, bh, ch or dh cannot name r9, r10 or r11.
        let high_byte = operands().any(|named| matches!(named, Named::AH | Named::BH | Named::CH | Named::DH));
        let base = if high_byte { RSI } else { BORROWED[free] };

        self.address(instruction);
        if high_byte {
            self.hot.quad(&[0x87], RSI, register(R11));
            self.mark(instruction.ip(), true);
        } else if base != R11 {
            self.hot.quad(op::LOAD, base, register(R11));
        }
        self.held[free] = Held::Nothing;
        self.load_all(core::array::from_fn(|index| read[index] && index != free));
        self.encode(&based_on(instruction, base));
        if high_byte {
            self.hot.quad(op::LOAD, RSI, register(R11));
        }
        true
    }

    pub fn encode(&mut self, instruction: &Instruction) {
        let mut encoder = Encoder::new(64);
        match encoder.encode(instruction, self.hot.here) {
            Ok(_) => self.hot.bytes(&encoder.take_buffer()),
            Err(_) => self.invalid(instruction),
        }
    }
}

/// The same instruction on the memory that `base` points at.
fn based_on(instruction: &Instruction, base: Register) -> Instruction {
    let mut moved = *instruction;
    moved.set_code(match instruction.code() {
        Code::Mov_AL_moffs8 => Code::Mov_r8_rm8,
        Code::Mov_AX_moffs16 => Code::Mov_r16_rm16,
        Code::Mov_EAX_moffs32 => Code::Mov_r32_rm32,
        Code::Mov_RAX_moffs64 => Code::Mov_r64_rm64,
        Code::Mov_moffs8_AL => Code::Mov_rm8_r8,
        Code::Mov_moffs16_AX => Code::Mov_rm16_r16,
        Code::Mov_moffs32_EAX => Code::Mov_rm32_r32,
        Code::Mov_moffs64_RAX => Code::Mov_rm64_r64,
        code => code,
    });
    moved.set_segment_prefix(Named::None);
    moved.set_memory_base(Named::RAX + base as u32);
    if !instruction.is_vsib() {
        moved.set_memory_index(Named::None);
        moved.set_memory_index_scale(1);
    }
    moved.set_memory_displacement64(0);
    moved.set_memory_displ_size(0);
    moved
}
