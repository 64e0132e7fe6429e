//! Reading the program's code: where a block ends, and where the flags matter.

use super::translate::Source;
use alloc::vec::Vec;
use iced_x86::{Decoder, DecoderError, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, RflagsBits};

pub const MOST_INSTRUCTIONS: usize = 48;
/// How many instructions past a block's end are read to prove the flags dead.
const LOOKAHEAD: usize = 10;
const STATUS: u32 = RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;

/// Valgrind's client request: four rotations of rdi that add up to none, and `xchg rbx, rbx`.
pub const CLIENT_REQUEST: &[u8] = b"\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb";

pub struct Decoded {
    pub instruction: Instruction,
    /// Some status flag is read later, before anything sets it.
    pub flags_live: bool,
}

fn decoder<'a>(source: &Source<'a>, pc: u64) -> Decoder<'a> {
    Decoder::with_ip(64, source.from(pc), pc, DecoderOptions::NONE)
}

/// The instructions of the block at `source.pc`. It runs through conditional branches. It is empty when its first
/// instruction runs off the end of the executable memory.
pub fn block(source: &Source) -> Vec<Decoded> {
    let mut decoder = decoder(source, source.pc);
    let mut block = Vec::with_capacity(MOST_INSTRUCTIONS);
    while block.len() < MOST_INSTRUCTIONS {
        let pc = decoder.ip();
        if pc != source.pc && (pc >= source.stop || source.from(pc).starts_with(CLIENT_REQUEST)) {
            break;
        }
        let Decoded { instruction, .. } = block.push_mut(Decoded { instruction: Instruction::new(), flags_live: true });
        decoder.decode_out(instruction);
        if decoder.last_error() == DecoderError::NoMoreBytes {
            block.pop();
            break;
        }
        if ends_block(instruction, source) {
            break;
        }
    }
    let mut live = block.last().map_or(STATUS, |last| live_after(source, &last.instruction));
    let mut earlier = &mut block[..];
    while let [before @ .., Decoded { instruction, flags_live }] = earlier {
        if instruction.flow_control() == FlowControl::ConditionalBranch && live != STATUS {
            // Most branches come right after a comparison, which makes it idle to read their targets.
            let is_idle = before.last().is_some_and(|before| killed(&before.instruction) & STATUS == STATUS);
            live |= if is_idle { STATUS } else { live_at(source, instruction.near_branch_target()) };
        }
        live = live & !killed(instruction) | instruction.rflags_read() & STATUS;
        (*flags_live, earlier) = (live != 0, before);
    }
    block
}

fn ends_block(instruction: &Instruction, source: &Source) -> bool {
    let goes_on = matches!(instruction.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
    // Code that can be written may rewrite the instructions just ahead of it.
    let may_rewrite =
        source.volatile && instruction.op0_kind() == OpKind::Memory && instruction.is_ip_rel_memory_operand();
    !goes_on || may_rewrite || matches!(instruction.mnemonic(), Mnemonic::Cpuid | Mnemonic::Serialize)
}

/// The flags that an instruction sets whatever its operands are.
fn killed(instruction: &Instruction) -> u32 {
    use Mnemonic::*;
    let by_register = matches!(instruction.mnemonic(), Shl | Sal | Shr | Sar | Rol | Ror | Rcl | Rcr | Shld | Shrd)
        && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register;
    if by_register || instruction.is_string_instruction() {
        return 0;
    }
    // Processors keep some "undefined" flags as they were, so only the one that no code tests counts as set.
    instruction.rflags_modified() & !(instruction.rflags_undefined() & !RflagsBits::AF)
}

fn live_after(source: &Source, last: &Instruction) -> u32 {
    match last.flow_control() {
        FlowControl::Next | FlowControl::ConditionalBranch => live_at(source, last.next_ip()),
        _ if is_direct(last) => live_at(source, last.near_branch_target()),
        _ => STATUS,
    }
}

fn is_direct(instruction: &Instruction) -> bool {
    instruction.is_jmp_short_or_near() || instruction.is_call_near()
}

/// The flags that may be read from `pc` on. Hand-written and generated code passes flags through calls, returns and
/// indirect jumps, so all count as live at whatever cannot be followed.
fn live_at(source: &Source, pc: u64) -> u32 {
    if !source.settled {
        return STATUS;
    }
    let (mut undecided, mut live) = (STATUS, 0);
    let mut decoder = decoder(source, pc);
    for _ in 0..LOOKAHEAD {
        let instruction = decoder.decode();
        live |= instruction.rflags_read() & undecided;
        if is_direct(&instruction) {
            decoder = self::decoder(source, instruction.near_branch_target());
        } else if instruction.flow_control() != FlowControl::Next {
            break;
        }
        undecided &= !killed(&instruction);
        if undecided == 0 {
            break;
        }
    }
    live | undecided
}
