//! Machine instructions, reduced to what they do to pointers.

use crate::OperandKind;

/// A general-purpose register, by its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Register(pub u8);

impl Register {
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn bit(self) -> u32 {
        1 << self.0
    }
}

/// An address that is only known when the program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    /// The module's load bias.
    Image,
    ThreadPointer,
    /// The start of the module's thread-local block.
    ThreadBlock,
    /// `ThreadBlock` less `ThreadPointer`.
    ThreadBlockOffset,
}

/// A constant, plus an anchor, plus multiples of two registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sum {
    pub terms: [Option<(Register, i32)>; 2],
    pub anchor: Option<Anchor>,
    pub constant: i64,
}

impl Sum {
    pub fn number(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn anchored(anchor: Anchor, offset: u64) -> Self {
        Self { anchor: Some(anchor), ..Self::number(offset as i64) }
    }

    pub fn scaled(register: Register, factor: i32) -> Self {
        Self::default().plus(register, factor)
    }

    /// Adds a term. A sum has room for two.
    pub fn plus(self, register: Register, factor: i32) -> Self {
        Self { terms: [Some((register, factor)), self.terms[0]], ..self }
    }

    /// The address in the module that the sum starts from.
    pub fn image_address(&self) -> Option<u64> {
        (self.anchor == Some(Anchor::Image)).then_some(self.constant as u64)
    }
}

/// No element is this large, so a product by such a factor is a step of a division.
pub(crate) const LEAST_RECIPROCAL: u64 = 1 << 28;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    pub address: Sum,
    pub width: u32,
    pub writes: bool,
}

/// Loads and stores are those of a whole word, at the step's memory operand.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// Sets the registers in this mask to what cannot be followed.
    Clobber(u32),
    Set(Register, Sum),
    /// Sets a register to the lower half of a sum, which is no pointer but keeps the sum's common factor.
    Narrow(Register, Sum),
    /// Sets a register to an unknown multiple of a number.
    Multiple(Register, u64),
    /// Rounds a register, which may hold a pointer, down to a multiple of a power of two.
    Align(Register, u64),
    /// Multiplies a register by another.
    Product(Register, Register),
    /// Shifts a register to the right.
    Shift(Register),
    /// Sets a register to a product by a reciprocal, which is how compilers divide.
    Divide {
        to: Register,
        factors: [Option<Register>; 2],
        clobbered: u32,
    },
    Load(Register),
    /// Adds the loaded word times this sign.
    AddLoad(Register, i32),
    Store(Sum),
    AddToMemory(Sum),
    /// Keeps the register, or sets it to the other one, or without one to the loaded word.
    Select(Register, Option<Register>),
    Swap(Register, Register),
    /// Pushes the sum, or without one the loaded word.
    Push(Option<Sum>),
    Pop(Register),
    /// Restores the stack pointer from the frame pointer, and pops that.
    Leave,
    Call,
}

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Address(u64),
    Import(&'static str),
    Register(Register),
    /// The word at the step's memory operand.
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    Jump,
    Branch,
    Return,
    /// A trap, or a call that does not return.
    Stop,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub address: u64,
    pub length: u8,
    pub op: Op,
    pub memory: Option<Memory>,
    pub flow: Flow,
    pub target: Option<Target>,
    /// The bytes in each element of a string instruction, and otherwise 0.
    pub string_width: u8,
    pub is_padding: bool,
    /// The registers that are the instruction's first two operands.
    pub operands: [Option<Register>; 2],
    /// What the instruction takes them for.
    pub kind: OperandKind,
}

impl Step {
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.length.into())
    }
}

/// The position of a step among its function's steps, which are in address order.
pub(crate) type Point = usize;

pub(crate) fn point_at(steps: &[Step], address: u64) -> Option<Point> {
    steps.binary_search_by_key(&address, |step| step.address).ok()
}
