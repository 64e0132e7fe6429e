//! From the address of an imprecise sample back to the instruction that took the time.

use super::{CX, FLAGS};
use crate::perf::Registers;
use iced_x86::{ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};
use rustc_hash::FxHashMap;

/// A function's instructions, and the direct jumps among them.
pub struct Function {
    instructions: Vec<Instruction>,
    /// For each target address, the indices of the jumps to it.
    jumps: FxHashMap<u64, Vec<usize>>,
}

impl Function {
    pub fn decode(code: &[u8], start: u64) -> Self {
        let instructions: Vec<_> = Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().collect();
        let mut jumps = FxHashMap::<u64, Vec<usize>>::default();
        for (index, instruction) in instructions.iter().enumerate() {
            if matches!(instruction.flow_control(), FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch) {
                jumps.entry(instruction.near_branch_target()).or_default().push(index);
            }
        }
        Self { instructions, jumps }
    }

    /// The instruction that an imprecise sample is charged to.
    ///
    /// The interrupt is taken once the slow instruction retires, so the sampled address is that of the next one to
    /// run. `None` where several instructions could have come before, or one of another function.
    pub fn stalled(&self, sampled: u64, registers: &Registers) -> Option<&Instruction> {
        let index = self.instructions.binary_search_by_key(&sampled, Instruction::ip).ok()?;
        let instruction = &self.instructions[index];
        // A repeated string instruction is interrupted between two of its steps.
        let repeated = instruction.has_rep_prefix() || instruction.has_repne_prefix();
        if instruction.is_string_instruction() && repeated && registers.get(CX) != Some(0) {
            return Some(instruction);
        }
        let previous = self.predecessor(index, registers.get(FLAGS))?;
        Some(&self.instructions[self.fused_comparison(previous).or(self.unmasking(previous)).unwrap_or(previous)])
    }

    fn predecessor(&self, index: usize, flags: Option<u64>) -> Option<usize> {
        let taken = |jump: usize| flags.and_then(|flags| holds(self.instructions[jump].condition_code(), flags));
        let jumps = self.jumps.get(&self.instructions[index].ip()).into_iter().flatten().copied();
        let mut candidates: Vec<_> = jumps.filter(|&jump| taken(jump) != Some(false)).collect();
        if candidates.iter().any(|&jump| jump >= index && self.is_conditional(jump)) {
            // A loop that gets samples goes round far more often than it is entered.
            candidates.retain(|&jump| jump >= index);
        } else if index == 0 {
            return None;
        } else if self.falls_into(index) && !(self.is_conditional(index - 1) && taken(index - 1) == Some(true)) {
            candidates.push(index - 1);
        }
        let [only] = candidates[..] else { return None };
        let returned = matches!(self.instructions[only].flow_control(), FlowControl::Call | FlowControl::IndirectCall);
        (!returned).then_some(only)
    }

    fn is_conditional(&self, index: usize) -> bool {
        self.instructions[index].flow_control() == FlowControl::ConditionalBranch
    }

    fn is_target(&self, index: usize) -> bool {
        self.jumps.contains_key(&self.instructions[index].ip())
    }

    /// Whether control can come from the instruction above. Padding after a jump never runs.
    fn falls_into(&self, index: usize) -> bool {
        use FlowControl::{Exception, IndirectBranch, Interrupt, Return, UnconditionalBranch};
        let above =
            (0..index).rfind(|&above| self.instructions[above].mnemonic() != Mnemonic::Nop || self.is_target(above));
        above.is_none_or(|above| {
            let flow = self.instructions[above].flow_control();
            !matches!(flow, UnconditionalBranch | IndirectBranch | Return | Interrupt | Exception)
        })
    }

    /// An interrupt that waited for `sti` is taken one instruction later, and that one did not take the time.
    fn unmasking(&self, index: usize) -> Option<usize> {
        index.checked_sub(1).filter(|&above| self.instructions[above].mnemonic() == Mnemonic::Sti)
    }

    /// A comparison and the branch after it retire as one, and of the two only the comparison can wait for memory.
    fn fused_comparison(&self, branch: usize) -> Option<usize> {
        let comparison = branch.checked_sub(1)?;
        let compares = matches!(self.instructions[comparison].mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
        (compares && self.is_conditional(branch) && !self.is_target(branch)).then_some(comparison)
    }
}

/// `None` for an instruction that tests no flag.
fn holds(condition: ConditionCode, flags: u64) -> Option<bool> {
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 != 0);
    Some(match condition {
        ConditionCode::None => return None,
        ConditionCode::o => overflow,
        ConditionCode::no => !overflow,
        ConditionCode::b => carry,
        ConditionCode::ae => !carry,
        ConditionCode::e => zero,
        ConditionCode::ne => !zero,
        ConditionCode::be => carry || zero,
        ConditionCode::a => !carry && !zero,
        ConditionCode::s => sign,
        ConditionCode::ns => !sign,
        ConditionCode::p => parity,
        ConditionCode::np => !parity,
        ConditionCode::l => sign != overflow,
        ConditionCode::ge => sign == overflow,
        ConditionCode::le => zero || sign != overflow,
        ConditionCode::g => !zero && sign == overflow,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZERO: u64 = 1 << 6;

    fn stalled(code: &[&[u8]], sampled: u64, flags: Option<u64>) -> Option<u64> {
        let registers = flags.map(|flags| Registers::new(1 << FLAGS, vec![flags])).unwrap_or_default();
        Function::decode(&code.concat(), 0).stalled(sampled, &registers).map(Instruction::ip)
    }

    #[test]
    fn a_list_search_charges_its_load_and_its_comparison() {
        let code: &[&[u8]] = &[
            &[0x48, 0x8b, 0x3f],       // 0: mov (%rdi),%rdi
            &[0x48, 0x8b, 0x7f, 0x08], // 3: mov 8(%rdi),%rdi
            &[0x48, 0x39, 0x37],       // 7: cmp %rsi,(%rdi)
            &[0x75, 0xf7],             // 10: jne 3
            &[0xc3],                   // 12: ret
        ];
        assert_eq!(stalled(code, 7, None), Some(3));
        assert_eq!(stalled(code, 12, Some(ZERO)), Some(7));
        assert_eq!(stalled(code, 3, Some(0)), Some(7), "round the loop");
        assert_eq!(stalled(code, 3, Some(ZERO)), Some(0), "the branch was not taken, so the loop was entered");
        assert_eq!(stalled(code, 0, None), None, "called");
        assert_eq!(stalled(code, 5, None), None, "not an instruction");
    }

    #[test]
    fn a_join_is_charged_only_when_the_flags_decide() {
        let code: &[&[u8]] = &[&[0x74, 0x03], &[0x48, 0x8b, 0x07], &[0xc3]]; // je 5; mov (%rdi),%rax; ret
        assert_eq!(stalled(code, 5, None), None);
        assert_eq!(stalled(code, 5, Some(ZERO)), None);
        assert_eq!(stalled(code, 5, Some(0)), Some(2));
    }

    #[test]
    fn time_with_interrupts_off_is_not_charged_to_the_next_load() {
        let code: &[&[u8]] = &[&[0xfb], &[0x48, 0x8b, 0x07], &[0xc3]]; // sti; mov (%rdi),%rax; ret
        assert_eq!(stalled(code, 4, None), Some(0));
    }

    #[test]
    fn a_call_is_not_charged_for_its_return_and_a_repeat_is_charged_itself() {
        let code: &[&[u8]] = &[&[0xff, 0x17], &[0x90], &[0xf3, 0xa4]]; // call *(%rdi); nop; rep movsb
        assert_eq!(stalled(code, 2, None), None);
        assert_eq!(stalled(code, 3, None), Some(3));
    }
}
