//! From x86-64 instructions to steps.

use super::calls::{decoder, fixed_target};
use crate::OperandKind;
use crate::code::{Anchor, Flow, LEAST_RECIPROCAL, Memory, Op, Register, Step, Sum, Target};
use crate::image::Image;
use crate::symbols::Word;
use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions, MemorySize, Mnemonic, OpAccess, OpKind,
    Register as Reg,
};
use std::ops::Range;

/// In a module with a fixed address, a smaller constant is taken for a number even if a section lies there.
const LOWEST_ADDRESS: u64 = 0x10000;

/// Compiled code has instructions that are longer than this on average.
const USUAL_LENGTH: usize = 3;

pub(crate) fn lift(image: &Image, ranges: &[Range<u64>]) -> Vec<Step> {
    let mut lifter = Lifter { image, info: InstructionInfoFactory::new() };
    let bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    let mut steps = Vec::with_capacity(bytes as usize / USUAL_LENGTH);
    for range in ranges {
        let instructions = decoder(image, range.start).into_iter().take_while(|found| range.contains(&found.ip()));
        steps.extend(instructions.map(|instruction| lifter.step(&instruction)));
    }
    steps.shrink_to_fit();
    steps
}

/// The general-purpose register that `register` is, or is a part of.
fn general(register: Reg) -> Option<Register> {
    const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    register.is_gpr().then(|| Register(DWARF_NUMBERS[register.full_register().number()]))
}

fn is_write(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// An operand as the arithmetic sees it.
#[derive(Clone, Copy)]
enum Value {
    Wide(Register),
    Half(Register),
    Immediate(i64),
    /// Eight bytes of memory.
    Word,
    Other,
}

fn value(instruction: &Instruction, operand: u32) -> Value {
    if operand >= instruction.op_count() {
        return Value::Other;
    }
    let register = instruction.op_register(operand);
    match instruction.op_kind(operand) {
        OpKind::Register if register.is_gpr64() => general(register).map_or(Value::Other, Value::Wide),
        OpKind::Register if register.is_gpr32() => general(register).map_or(Value::Other, Value::Half),
        OpKind::Memory if instruction.memory_size().size() == 8 => Value::Word,
        _ => instruction.try_immediate(operand).map_or(Value::Other, |number| Value::Immediate(number as i64)),
    }
}

struct Lifter<'a> {
    image: &'a Image,
    info: InstructionInfoFactory,
}

impl Lifter<'_> {
    fn step(&mut self, instruction: &Instruction) -> Step {
        let mnemonic = instruction.mnemonic();
        let is_padding = matches!(mnemonic, Mnemonic::Nop | Mnemonic::Int3);
        let has_memory =
            instruction.op_kinds().any(|kind| kind == OpKind::Memory) && mnemonic != Mnemonic::Lea && !is_padding;
        let mut memory = has_memory.then(|| self.address(instruction)).flatten().map(|address| Memory {
            address,
            width: instruction.memory_size().size() as u32,
            writes: false,
        });
        let followed = if has_memory && memory.is_none() { None } else { self.op(instruction) };
        let mut writes = matches!(followed, Some(Op::Store(_) | Op::AddToMemory(_)));
        let op = followed.unwrap_or_else(|| {
            let info = self.info.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
            writes = instruction.op0_kind() == OpKind::Memory && is_write(info.op0_access());
            let written = info.used_registers().iter().filter(|used| is_write(used.access()));
            Op::Clobber(written.filter_map(|used| general(used.register())).fold(0, |mask, found| mask | found.bit()))
        });
        if let Some(memory) = &mut memory {
            memory.writes = writes;
        }
        let (flow, target) = self.flow(instruction);
        let string_width = if instruction.is_string_instruction() { instruction.memory_size().size() as u8 } else { 0 };
        Step {
            address: instruction.ip(),
            length: instruction.len() as u8,
            op,
            memory,
            flow,
            target,
            string_width,
            is_padding,
            operands: [0, 1].map(|at| general(instruction.op_register(at))),
            kind: kind(instruction, has_memory),
        }
    }

    fn flow(&self, instruction: &Instruction) -> (Flow, Option<Target>) {
        let flow = match instruction.flow_control() {
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump,
            FlowControl::ConditionalBranch => Flow::Branch,
            FlowControl::Return => return (Flow::Return, None),
            FlowControl::Exception => return (Flow::Stop, None),
            _ if instruction.mnemonic() == Mnemonic::Int3 => return (Flow::Stop, None),
            _ if instruction.mnemonic() == Mnemonic::Call => Flow::Next,
            _ => return (Flow::Next, None),
        };
        let computed = || general(instruction.op0_register()).map_or(Target::Memory, Target::Register);
        let target = fixed_target(self.image, instruction).unwrap_or_else(computed);
        // The kernel returns through a thunk, to keep the processor from speculating.
        if flow == Flow::Jump && self.image.symbol_of(target) == Some("__x86_return_thunk") {
            return (Flow::Return, None);
        }
        (flow, Some(target))
    }

    fn constant(&self, constant: i64) -> Sum {
        let (file, address) = (&self.image.file, constant as u64);
        // A per-CPU address looks like the offset of a member in a large structure.
        let is_plain = address >= LOWEST_ADDRESS && !file.is_in_section_at_zero(address);
        if is_plain && file.has_fixed_address() && file.section_at(address).is_some() {
            Sum::anchored(Anchor::Image, address)
        } else {
            Sum::number(constant)
        }
    }

    /// `None` for an address that is no sum of whole registers.
    fn address(&self, instruction: &Instruction) -> Option<Sum> {
        let displacement = instruction.memory_displacement64();
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let mut sum = match instruction.segment_prefix() {
            _ if base == Reg::RIP => return Some(Sum::anchored(Anchor::Image, displacement)),
            Reg::FS => Sum::anchored(Anchor::ThreadPointer, displacement),
            // The kernel's per-CPU variables are at their own addresses from the start of this segment.
            Reg::GS if base == Reg::None => Sum::anchored(Anchor::Image, displacement),
            _ => self.constant(displacement as i64),
        };
        for (register, scale) in [(base, 1), (index, instruction.memory_index_scale() as i32)] {
            if register != Reg::None {
                sum = sum.plus(general(register).filter(|_| register.is_gpr64())?, scale);
            }
        }
        Some(sum)
    }

    /// The value of a loaded word that does not depend on the program's data.
    fn known_word(&self, instruction: &Instruction) -> Option<Sum> {
        let address = self.address(instruction).filter(|sum| sum.terms[0].is_none())?;
        if address == Sum::anchored(Anchor::ThreadPointer, 0) {
            return Some(address);
        }
        match self.image.table_word(address.image_address()?)? {
            Word::Address(address) => Some(Sum::anchored(Anchor::Image, address)),
            Word::ThreadOffset(offset) => Some(Sum::anchored(Anchor::ThreadBlockOffset, offset)),
            _ => None,
        }
    }

    /// What `lea` computes. The argument of `__tls_get_addr` stands for that function's result.
    fn effective_address(&self, instruction: &Instruction) -> Option<Sum> {
        let sum = self.address(instruction)?;
        match sum.image_address().and_then(|address| self.image.table_word(address)) {
            Some(Word::ThreadIndex(offset)) => Some(Sum::anchored(Anchor::ThreadBlock, offset)),
            _ => Some(sum),
        }
    }

    fn op(&self, instruction: &Instruction) -> Option<Op> {
        use Mnemonic as M;
        use Value::{Half, Immediate, Wide, Word};
        let one = |register| Sum::scaled(register, 1);
        let register = |operand| general(instruction.op_register(operand));
        Some(match (instruction.mnemonic(), value(instruction, 0), value(instruction, 1)) {
            (M::Call, ..) => Op::Call,
            (M::Nop | M::Cmp | M::Test | M::Ret | M::Jmp | M::Je | M::Jne, ..) => Op::Clobber(0),
            (M::Leave, ..) => Op::Leave,
            (M::Push, Wide(from), _) => Op::Push(Some(one(from))),
            (M::Push, Immediate(number), _) => Op::Push(Some(self.constant(number))),
            (M::Push, Word, _) => Op::Push(None),
            (M::Pop, Wide(to), _) => Op::Pop(to),
            (M::Mov, Wide(to), Wide(from)) => Op::Set(to, one(from)),
            (M::Mov, Wide(to) | Half(to), Immediate(number)) => Op::Set(to, self.constant(number)),
            (M::Mov, Wide(to), Word) => self.known_word(instruction).map_or(Op::Load(to), |sum| Op::Set(to, sum)),
            (M::Mov, Word, Wide(from)) => Op::Store(one(from)),
            (M::Mov, Word, Immediate(number)) => Op::Store(self.constant(number)),
            (M::Mov | M::Movsxd, Wide(to) | Half(to), Half(from)) => Op::Narrow(to, one(from)),
            (M::Cdqe, ..) => Op::Narrow(super::RAX, one(super::RAX)),
            (M::Mov | M::Movsxd | M::Movzx | M::Movsx, Wide(to) | Half(to), _) => Op::Multiple(to, 1),
            (M::Xor | M::Sub, Wide(to), Wide(from)) | (M::Xor | M::Sub, Half(to), Half(from)) if to == from => {
                Op::Set(to, Sum::default())
            }
            (M::Xchg, Wide(first), Wide(second)) => Op::Swap(first, second),
            (M::Add, Wide(to), Word) => {
                self.known_word(instruction).map_or(Op::AddLoad(to, 1), |sum| Op::Set(to, sum.plus(to, 1)))
            }
            (M::Sub, Wide(to), Word) => Op::AddLoad(to, -1),
            (M::Add, Word, Wide(from)) => Op::AddToMemory(one(from)),
            (M::Add, Word, Immediate(number)) => Op::AddToMemory(Sum::number(number)),
            (M::Sub, Word, Immediate(number)) => Op::AddToMemory(Sum::number(-number)),
            // Aligning the stack pointer or a pointer gives no multiple, so only a mask that clears the top counts.
            (M::And, Wide(to), Immediate(mask @ 1..)) | (M::And, Half(to), Immediate(mask)) => {
                Op::Multiple(to, 1 << mask.trailing_zeros().min(16))
            }
            (M::And, Wide(to), Immediate(mask @ ..-1)) => Op::Align(to, 1 << mask.trailing_zeros().min(16)),
            (M::Shr | M::Sar, Wide(to) | Half(to), _) => Op::Shift(to),
            (M::Mul | M::Imul, ..) if instruction.op_count() == 1 && instruction.op0_register().size() >= 4 => {
                Op::Divide { to: super::RDX, factors: [Some(super::RAX), register(0)], clobbered: super::RAX.bit() }
            }
            (M::Mulx, Wide(to), Wide(low)) => {
                Op::Divide { to, factors: [Some(super::RDX), register(2)], clobbered: low.bit() }
            }
            (M::Imul, Wide(to), _) if matches!(value(instruction, 2), Immediate(factor) if factor.unsigned_abs() >= LEAST_RECIPROCAL) => {
                Op::Divide { to, factors: [register(1), None], clobbered: 0 }
            }
            (M::Imul, Wide(to), Wide(from)) if instruction.op_count() == 2 => Op::Product(to, from),
            (_, Wide(to), Wide(from)) if is_select(instruction) => Op::Select(to, Some(from)),
            (_, Wide(to), Word) if is_select(instruction) => Op::Select(to, None),
            (_, Wide(to) | Half(to), _)
                if let (M::Imul, None, Immediate(factor)) =
                    (instruction.mnemonic(), general(instruction.op1_register()), value(instruction, 2)) =>
            {
                Op::Multiple(to, u64::from((factor as i32).unsigned_abs()))
            }
            (_, Wide(to), _) => Op::Set(to, self.arithmetic(instruction, to)?),
            (_, Half(to), _) => Op::Narrow(to, self.arithmetic(instruction, to)?),
            _ => return None,
        })
    }

    /// The result of an instruction that is linear in its registers.
    fn arithmetic(&self, instruction: &Instruction, to: Register) -> Option<Sum> {
        use Mnemonic as M;
        use Value::{Half, Immediate, Wide};
        Some(match (instruction.mnemonic(), value(instruction, 1), value(instruction, 2)) {
            (M::Lea, ..) => self.effective_address(instruction)?,
            (M::Add, Wide(from) | Half(from), _) => Sum::scaled(to, 1).plus(from, 1),
            (M::Sub, Wide(from) | Half(from), _) => Sum::scaled(to, 1).plus(from, -1),
            (M::Add, Immediate(number), _) => self.constant(number).plus(to, 1),
            (M::Sub, Immediate(number), _) => Sum::number(-number).plus(to, 1),
            (M::Inc, ..) => Sum::number(1).plus(to, 1),
            (M::Dec, ..) => Sum::number(-1).plus(to, 1),
            (M::Neg, ..) => Sum::scaled(to, -1),
            (M::Not, ..) => Sum::number(-1).plus(to, -1),
            (M::Shl | M::Sal, Immediate(count @ 0..31), _) => Sum::scaled(to, 1 << count),
            (M::Imul, Wide(from) | Half(from), Immediate(factor)) => Sum::scaled(from, factor as i32),
            _ => return None,
        })
    }
}

fn is_select(instruction: &Instruction) -> bool {
    instruction.condition_code() != iced_x86::ConditionCode::None
}

fn kind(instruction: &Instruction, has_memory: bool) -> OperandKind {
    use Mnemonic as M;
    let size = if has_memory { instruction.memory_size().size() } else { instruction.op0_register().size() };
    match (instruction.memory_size(), instruction.mnemonic()) {
        (_, M::Cvtsi2sd | M::Cvtsi2ss | M::Vcvtsi2sd | M::Vcvtsi2ss | M::Fild | M::Movsx | M::Movsxd) => {
            OperandKind::Integer
        }
        (MemorySize::Float16 | MemorySize::Float32 | MemorySize::Float64 | MemorySize::Float80, _) if has_memory => {
            OperandKind::Float
        }
        _ if size >= 16 && has_memory => OperandKind::Vector,
        (_, M::Call | M::Jmp) => OperandKind::Pointer,
        (_, M::Imul | M::Mul | M::Idiv | M::Div | M::Neg | M::Shl | M::Sar) => OperandKind::Integer,
        (_, M::Add | M::Sub | M::Inc | M::Dec) if size < 8 => OperandKind::Integer,
        (_, M::Add | M::Sub | M::Inc | M::Dec) => OperandKind::IntegerOrPointer,
        _ => OperandKind::Unknown,
    }
}
