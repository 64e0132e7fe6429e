//! Everything that depends on x86-64 and its System V ABI.

mod calls;
mod jump_tables;
mod lift;
mod references;

pub(crate) use calls::call_before;
pub(crate) use jump_tables::jump_targets;
pub(crate) use lift::lift;
pub(crate) use references::References;

use crate::code::Register;

pub(crate) const REGISTERS: usize = 16;
pub(crate) const WORD: u64 = 8;

const RAX: Register = Register(0);
const RDX: Register = Register(1);
const RCX: Register = Register(2);
const RSI: Register = Register(4);
const RDI: Register = Register(5);

pub(crate) const FRAME_POINTER: Register = Register(6);
pub(crate) const STACK_POINTER: Register = Register(7);
pub(crate) const ARGUMENTS: [Register; 6] = [RDI, RSI, RDX, RCX, Register(8), Register(9)];
pub(crate) const RESULT: Register = RAX;
pub(crate) const SECOND_RESULT: Register = RDX;
pub(crate) const STRING_SOURCE: Register = RSI;
pub(crate) const STRING_DESTINATION: Register = RDI;

/// The largest record that is passed and returned in registers.
pub(crate) const LARGEST_IN_REGISTERS: u64 = 16;
/// The distance from the stack pointer at a function's entry to the canonical frame address.
pub(crate) const CALL_FRAME_OFFSET: i64 = 8;

/// The general-purpose register with this DWARF number.
pub(crate) fn register(number: u16) -> Option<Register> {
    (usize::from(number) < REGISTERS).then_some(Register(number as u8))
}
