//! Finding the accesses that can be counted as a [group](crate::count::groups).

use super::decode::Decoded;
use super::operand::memory_operand;
use super::translate::Translator;
use crate::count::Access;
use crate::count::groups::{self, Neighbour};
use alloc::vec;
use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess,
    Register,
};

/// What an address is made of apart from its displacement, if it is their plain sum.
fn registers(instruction: &Instruction) -> Option<(Register, Register, u32)> {
    use Mnemonic::*;
    let base = Some(instruction.memory_base()).filter(|&base| base != Register::RIP).unwrap_or(Register::None);
    let is_plain = memory_operand(instruction).is_some()
        && [base, instruction.memory_index()].iter().all(|&named| named == Register::None || named.is_gpr64())
        && !matches!(instruction.segment_prefix(), Register::FS | Register::GS)
        && !matches!(instruction.mnemonic(), Bt | Bts | Btr | Btc | Pop);
    is_plain.then_some((base, instruction.memory_index(), instruction.memory_index_scale()))
}

/// Whether the next instruction is sure to run, with these registers as they are.
fn keeps(instruction: &Instruction, info: &InstructionInfo, registers: [Register; 2]) -> bool {
    let mut written =
        info.used_registers().iter().filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
    instruction.flow_control() == FlowControl::Next
        && !written.any(|used| registers.contains(&used.register().full_register()))
}

impl Translator<'_> {
    /// The group that a hot access starts, and an instruction with its address. `rest` follows it in the block.
    pub fn group(
        &mut self,
        first: &Instruction,
        info: &InstructionInfo,
        access: Access,
        rest: &[Decoded],
    ) -> Option<(Access, Instruction)> {
        let shared @ (base, index, _) = registers(first)?;
        (groups::are_possible() && self.source.settled && keeps(first, info, [base, index])).then_some(())?;
        let (mut parts, mut later_parts) = (vec![Neighbour { access, distance: 0 }], vec![]);
        let mut factory = InstructionInfoFactory::new();
        for Decoded { instruction, .. } in rest {
            let info = factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
            if registers(instruction) == Some(shared)
                && !self.grouped.contains(&instruction.ip())
                && let Some(access) = self.plain_access(instruction, info)
            {
                let distance = instruction.memory_displacement64().wrapping_sub(first.memory_displacement64()) as i64;
                later_parts
                    .extend(groups::join(&mut parts, Neighbour { access, distance }).then_some(instruction.ip()));
            }
            if !keeps(instruction, info, [base, index]) {
                break;
            }
        }
        let group = (parts.len() > 1).then(|| groups::intern(&parts))??;
        self.grouped.extend(later_parts);
        let mut lowest = *first;
        lowest.set_memory_displacement64(
            first.memory_displacement64().wrapping_add_signed(groups::lowest(&parts).distance),
        );
        Some((group, lowest))
    }
}
