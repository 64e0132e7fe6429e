//! What the recorder knows of x86-64: which processors will do, how to steer a stopped thread, and what is atomic.

use crate::Error;
use memops_sys::trace::Registers;

pub const SYSCALL_INSTRUCTION: [u8; 2] = [0x0f, 0x05];
const CODE_SEGMENT_64: u64 = 0x33;

pub fn check_processor() -> Result<(), Error> {
    match (is_x86_feature_detected!("sse4.2"), is_x86_feature_detected!("xsave")) {
        (false, _) => Err(Error::Processor("SSE 4.2")),
        (_, false) => Err(Error::Processor("XSAVE")),
        _ => Ok(()),
    }
}

/// The program counter and the stack pointer, unless the thread runs 32-bit code.
pub fn position(registers: &Registers) -> Option<(u64, u64)> {
    (registers.cs == CODE_SEGMENT_64).then_some((registers.rip, registers.rsp))
}

pub fn moved_to(registers: &Registers, pc: u64, stack_pointer: u64) -> Registers {
    Registers { rip: pc, rsp: stack_pointer, ..*registers }
}

pub fn for_syscall(registers: &Registers, number: i64, [rdi, rsi, rdx, r10, r8, r9]: [u64; 6]) -> Registers {
    Registers { rax: number as u64, rdi, rsi, rdx, r10, r8, r9, ..*registers }
}

pub fn syscall_result(registers: &Registers) -> i64 {
    registers.rax as i64
}

/// A `lock` prefix, or an `xchg`, which needs none.
pub fn is_locked(code: &[u8]) -> bool {
    let is_other_prefix = |byte: &&u8| matches!(byte, 0x40..=0x4f | 0x64..=0x67 | 0xf2 | 0xf3);
    matches!(code.iter().find(|byte| !is_other_prefix(byte)), Some(0xf0 | 0x86 | 0x87))
}
