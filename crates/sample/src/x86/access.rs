//! The memory that one instruction touches, and its address from the registers that the instruction left.

use crate::perf::Registers;
use iced_x86::{Instruction, InstructionInfoFactory, OpAccess, OpKind, Register};
use memops_observed::Operand;

/// What the instruction alone says about the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Stack,
    /// This address of the module's file.
    Fixed(u64),
    /// This address, relative to `%gs`: in the kernel, a per-CPU variable.
    PerCpu(u64),
    /// It depends on registers that the instruction leaves as they were.
    Computed,
    /// The instruction overwrites its own pointer, or uses a base that samples do not hold.
    Lost,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub operand: Operand,
    pub width: u64,
    pub target: Target,
    instruction: Instruction,
    index: u32,
}

impl Access {
    /// `None` for an instruction with no memory operand, or one that it does not access, as in `lea` and prefetches.
    pub fn of(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Option<Self> {
        let info = factory.info(instruction);
        let (index, operand) = (0..instruction.op_count()).find_map(|index| {
            let operand = match instruction.op_kind(index) {
                OpKind::Memory => Operand::Memory,
                OpKind::MemorySegRSI => Operand::StringSource,
                OpKind::MemoryESRDI => Operand::StringDestination,
                _ => return None,
            };
            (!matches!(info.op_access(index), OpAccess::None | OpAccess::NoMemAccess)).then_some((index, operand))
        })?;
        let (base, scaled) = (instruction.memory_base(), instruction.memory_index());
        let overwritten = info.used_registers().iter().any(|used| {
            !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
                && [base, scaled].iter().any(|part| part.full_register() == used.register().full_register())
        });
        let constant = scaled == Register::None && matches!(base, Register::None | Register::RIP);
        let target = match instruction.memory_segment() {
            _ if operand != Operand::Memory => Target::Lost,
            Register::GS if constant => Target::PerCpu(instruction.memory_displacement64()),
            Register::FS | Register::GS => Target::Lost,
            _ if base == Register::RSP => Target::Stack,
            _ if base == Register::RIP => Target::Fixed(instruction.ip_rel_memory_address()),
            _ if overwritten => Target::Lost,
            _ => Target::Computed,
        };
        let width = instruction.memory_size().size().max(1) as u64;
        Some(Self { operand, width, target, instruction: *instruction, index })
    }

    pub fn uses_frame_pointer(&self) -> bool {
        self.instruction.memory_base() == Register::RBP
    }

    pub fn displacement(&self) -> u64 {
        self.instruction.memory_displacement64()
    }

    /// The address in the process, from the registers just after the instruction.
    pub fn address(&self, registers: &Registers) -> Option<u64> {
        let value = |register: Register, _, _| match register {
            _ if register.is_segment_register() => Some(0),
            _ if register.is_gpr() => registers.get(PERF_NUMBERS[register.full_register().number()]),
            _ => None,
        };
        self.instruction.virtual_address(self.index, 0, value).filter(|_| self.target == Target::Computed)
    }
}

/// perf's number for each general register, in the order of their encoding.
const PERF_NUMBERS: [u8; 16] = [0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::x86::{SAMPLED_REGISTERS, decode};

    fn access(code: &[u8]) -> Option<(Target, u64, Option<u64>)> {
        // %rax is 0x100, %rbx 0x200, %rcx 0x300, %rdx 0x400, %rsi 0x500, %rdi 0x600, and %r8 0xb00.
        let registers = Registers::new(SAMPLED_REGISTERS, (1..=18).map(|n| n << 8).collect());
        let access = Access::of(&decode(code, 0x1000)?, &mut InstructionInfoFactory::new())?;
        Some((access.target, access.width, access.address(&registers)))
    }

    #[test]
    fn an_address_is_recovered_only_from_registers_that_survive() {
        let computed = |width, address| Some((Target::Computed, width, Some(address)));
        assert_eq!(access(&[0x48, 0x8b, 0x47, 0x08]), computed(8, 0x608), "mov 8(%rdi),%rax");
        assert_eq!(access(&[0x41, 0x89, 0x04, 0x98]), computed(4, 0x1300), "mov %eax,(%r8,%rbx,4)");
        assert_eq!(access(&[0x8b, 0x7f, 0x08]), Some((Target::Lost, 4, None)), "mov 8(%rdi),%edi");
        assert_eq!(access(&[0x48, 0xf7, 0x22]), Some((Target::Lost, 8, None)), "mulq (%rdx)");
        assert_eq!(access(&[0x64, 0x8b, 0x07]), Some((Target::Lost, 4, None)), "mov %fs:(%rdi),%eax");
    }

    #[test]
    fn some_addresses_need_no_registers() {
        assert_eq!(access(&[0x8b, 0x04, 0x24]), Some((Target::Stack, 4, None)));
        assert_eq!(access(&[0x8b, 0x05, 0x10, 0, 0, 0]), Some((Target::Fixed(0x1016), 4, None)));
        assert_eq!(access(&[0x65, 0x8b, 0x04, 0x25, 0x40, 0, 0, 0]), Some((Target::PerCpu(0x40), 4, None)));
    }

    #[test]
    fn lea_nop_and_prefetch_are_no_accesses() {
        for code in [&[0x48, 0x8d, 0x07][..], &[0x0f, 0x1f, 0x00], &[0x0f, 0x18, 0x0f]] {
            assert_eq!(access(code), None);
        }
    }
}
