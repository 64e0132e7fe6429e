//! Reading a shim, which passes its arguments on to another function.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

/// The registers of the arguments that the agent keeps.
const ARGUMENTS: [Register; 4] = [Register::RDI, Register::RSI, Register::RDX, Register::RCX];

#[derive(Debug, PartialEq)]
pub enum Target {
    Direct(u64),
    /// Through the global offset table.
    Slot(u64),
}

/// What a function calls first, and which of its own arguments each argument of that call is. An argument that was
/// moved also stays where it was, so only the moved copy counts.
pub fn first_call(code: &[u8], address: u64) -> Option<(Target, [Option<usize>; 4])> {
    let mut holds = [None; 16];
    ARGUMENTS.iter().enumerate().for_each(|(argument, register)| holds[register.number()] = Some(argument));
    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        let target = match (instruction.flow_control(), instruction.mnemonic()) {
            (FlowControl::Call | FlowControl::UnconditionalBranch, _)
                if instruction.op0_kind() == OpKind::NearBranch64 =>
            {
                Target::Direct(instruction.near_branch64())
            }
            (FlowControl::IndirectCall | FlowControl::IndirectBranch, _) if instruction.is_ip_rel_memory_operand() => {
                Target::Slot(instruction.ip_rel_memory_address())
            }
            (FlowControl::Next, Mnemonic::Push | Mnemonic::Endbr64) => continue,
            (FlowControl::Next, Mnemonic::Mov) if to.is_gpr64() && from.is_gpr64() => {
                holds[to.number()] = holds[from.number()].take();
                continue;
            }
            (FlowControl::Next, Mnemonic::Mov | Mnemonic::Lea | Mnemonic::Sub) if to.is_gpr() => {
                holds[to.full_register().number()] = None;
                continue;
            }
            _ => return None,
        };
        return Some((target, ARGUMENTS.map(|register| holds[register.number()])));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shim_shows_where_its_arguments_go() {
        // mov rdx, rdi; lea rdi, [rip]; jmp [rip + 0x10]
        let with_self = [0x48, 0x89, 0xfa, 0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0xff, 0x25, 0x10, 0, 0, 0];
        assert_eq!(first_call(&with_self, 0x100), Some((Target::Slot(0x120), [None, Some(1), Some(0), Some(3)])));
        assert_eq!(first_call(&[0xeb, 2], 0x100), Some((Target::Direct(0x104), [0, 1, 2, 3].map(Some))));
        assert_eq!(first_call(&[0xc3, 0xeb, 2], 0x100), None);
    }
}
