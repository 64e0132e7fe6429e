//! What the recorder knows of x86-64: which processors will do, and how to steer a stopped thread.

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
