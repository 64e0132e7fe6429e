//! What sampling knows about x86-64: its registers, its instructions and its stacks.

mod access;
mod skid;
mod unwind;

pub use access::{Access, Target};
pub use skid::Function;
pub use unwind::{Unwound, frame_pointer_is_set, unwind};

use crate::perf::{Context, Sample};
use iced_x86::{Decoder, DecoderOptions, Instruction};

pub const ARCHITECTURE: object::Architecture = object::Architecture::X86_64;

// The numbers of `asm/perf_regs.h`.
const CX: u8 = 2;
const SP: u8 = 7;
const IP: u8 = 8;
const FLAGS: u8 = 9;
/// The general registers, the instruction pointer and the flags.
pub const SAMPLED_REGISTERS: u64 = 0xff_03ff;

const RED_ZONE: u64 = 128;
const KERNEL_STACK: u64 = 16 << 10;
/// Address randomisation puts the first thread's stack above this, and all mappings well below that stack.
const LOWEST_MAIN_STACK: u64 = 0x7ffc_0000_0000;
const USUAL_STACK_LIMIT: u64 = 8 << 20;

pub fn decode(code: &[u8], address: u64) -> Option<Instruction> {
    Some(Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode()).filter(|decoded| !decoded.is_invalid())
}

/// Whether `address` is in the stack of the sampled thread, whose known frames end at `frames_end`.
pub fn is_on_stack(sample: &Sample, frames_end: u64, address: u64) -> bool {
    let Some(sp) = sample.registers().get(SP) else { return false };
    if sample.context == Context::Kernel {
        return address / KERNEL_STACK == sp / KERNEL_STACK;
    }
    let main_stack = sample.tid == sample.pid && sp >= LOWEST_MAIN_STACK;
    let end = if main_stack { sp.saturating_add(USUAL_STACK_LIMIT) } else { frames_end.max(sp) };
    (sp.saturating_sub(RED_ZONE)..end).contains(&address)
}

/// The kernel is linked and loaded in the last 2 GiB.
pub fn is_in_kernel_image(address: u64) -> bool {
    (0xffff_ffff_8000_0000..0xffff_ffff_c000_0000).contains(&address)
}
