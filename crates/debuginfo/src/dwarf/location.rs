//! Location descriptions, reduced to the forms that say where a pointer is.

use super::{Entry, Reader};
use gimli::{AttributeValue, Operation, RawLocListEntry};
use std::ops::Range;

pub(super) enum Fixed {
    Static(u64),
    ThreadLocal(u64),
}

/// The address of a variable that has one for the whole run.
pub(super) fn fixed(entry: &Entry) -> Option<Fixed> {
    let mut operations = entry.attribute(gimli::DW_AT_location)?.exprloc_value()?.operations(entry.unit.encoding());
    let (mut value, is_address) = match operations.next().ok()?? {
        Operation::Address { address } => (address, true),
        Operation::AddressIndex { index } => (entry.sections().address(entry.unit, index).ok()?, true),
        Operation::ConstantIndex { index } => (entry.sections().address(entry.unit, index).ok()?, false),
        Operation::UnsignedConstant { value } => (value, false),
        _ => return None,
    };
    loop {
        match operations.next().ok()? {
            Some(Operation::PlusConstant { value: more }) => value = value.wrapping_add(more),
            // For split DWARF, gcc gives the variable's address in the file in place of its offset.
            Some(Operation::TLS)
                if entry.dwarf.thread_image.contains(&value)
                    && value >= entry.dwarf.thread_image.end - entry.dwarf.thread_image.start =>
            {
                return Some(Fixed::ThreadLocal(value - entry.dwarf.thread_image.start));
            }
            Some(Operation::TLS) => return Some(Fixed::ThreadLocal(value)),
            None if is_address => return Some(Fixed::Static(value)),
            _ => return None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    /// A register, by its DWARF number.
    Register(u16),
    /// What the register held when the function was entered.
    EntryValue(u16),
    /// The function's `DW_AT_frame_base`.
    Frame,
    /// The stack pointer before the call of the function.
    CallFrame,
}

/// A constant plus multiples of up to three bases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Expression {
    terms: [Option<(Base, i64)>; 3],
    pub constant: i64,
}

impl Expression {
    fn of(base: Base, constant: i64) -> Self {
        Self { terms: [Some((base, 1)), None, None], constant }
    }

    fn number(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn terms(&self) -> impl Iterator<Item = (Base, i64)> {
        self.terms.into_iter().flatten()
    }

    /// The base, when the expression only adds a constant to it.
    pub fn base(&self) -> Option<Base> {
        match self.terms {
            [Some((base, 1)), None, None] => Some(base),
            _ => None,
        }
    }

    fn as_number(&self) -> Option<i64> {
        self.terms[0].is_none().then_some(self.constant)
    }

    fn plus(mut self, other: Self) -> Option<Self> {
        for term in other.terms() {
            *self.terms.iter_mut().find(|slot| slot.is_none())? = Some(term);
        }
        self.constant = self.constant.wrapping_add(other.constant);
        Some(self)
    }

    fn times(self, factor: i64) -> Self {
        let terms = self.terms.map(|term| term.map(|(base, scale)| (base, scale.wrapping_mul(factor))));
        Self { terms, constant: self.constant.wrapping_mul(factor) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// The expression gives the bytes themselves.
    Value(Expression),
    /// It gives their address.
    Memory(Expression),
    /// It gives the address of a pointer, and they lie this far from where that points, as a closure's captures do.
    Indirect(Expression, i64),
}

/// Where a part of a variable is during a range of the code.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    /// `None` for the whole of the variable's scope. An empty range holds just before the instruction at its start.
    pub code: Option<Range<u64>>,
    pub offset: u64,
    /// `None` for the whole variable.
    pub size: Option<u64>,
    pub place: Place,
}

impl Entry<'_> {
    /// The places that the attribute `name` gives. Those that are no sum of registers are left out.
    pub fn pieces(&self, name: gimli::DwAt) -> Vec<Piece> {
        let mut pieces = Vec::new();
        match self.attribute(name) {
            Some(AttributeValue::Exprloc(expression)) => self.add_pieces(expression, None, &mut pieces),
            Some(list) => _ = self.add_list(list, &mut pieces),
            None => {}
        }
        pieces
    }

    /// Reads the raw entries, because gimli drops empty ranges, and in gcc's lists they carry facts.
    fn add_list(&self, list: AttributeValue<Reader>, pieces: &mut Vec<Piece>) -> Option<()> {
        let sections = self.sections();
        let offset = sections.attr_locations_offset(self.unit, list).ok()??;
        let mut entries = sections.raw_locations(self.unit, offset).ok()?;
        let indexed = |index| sections.address(self.unit, index).ok();
        let mut base = self.unit.low_pc;
        loop {
            let sized = |start: u64, length| start..start.wrapping_add(length);
            let (code, expression) = match entries.next().ok()?? {
                RawLocListEntry::BaseAddress { addr } => {
                    base = addr;
                    continue;
                }
                RawLocListEntry::BaseAddressx { addr } => {
                    base = indexed(addr)?;
                    continue;
                }
                RawLocListEntry::AddressOrOffsetPair { begin, end, data }
                | RawLocListEntry::OffsetPair { begin, end, data } => {
                    (base.wrapping_add(begin)..base.wrapping_add(end), data)
                }
                RawLocListEntry::StartxEndx { begin, end, data } => (indexed(begin)?..indexed(end)?, data),
                RawLocListEntry::StartxLength { begin, length, data } => (sized(indexed(begin)?, length), data),
                RawLocListEntry::StartEnd { begin, end, data } => (begin..end, data),
                RawLocListEntry::StartLength { begin, length, data } => (sized(begin, length), data),
                RawLocListEntry::DefaultLocation { .. } => continue,
            };
            if code.start <= code.end {
                self.add_pieces(expression, Some(code), pieces);
            }
        }
    }

    fn add_pieces(&self, expression: gimli::Expression<Reader>, code: Option<Range<u64>>, pieces: &mut Vec<Piece>) {
        let mut operations = expression.operations(self.unit.encoding());
        let (mut machine, mut offset) = (Machine::default(), 0u64);
        loop {
            let size = match operations.next() {
                Ok(Some(Operation::Piece { size_in_bits, .. })) if size_in_bits % 8 == 0 => Some(size_in_bits / 8),
                Ok(Some(Operation::Piece { .. })) | Err(_) => return,
                Ok(Some(operation)) => {
                    machine.failed = machine.failed || machine.run(operation, self.unit.encoding()).is_none();
                    continue;
                }
                Ok(None) => None,
            };
            let place = std::mem::take(&mut machine).place();
            pieces.extend(place.map(|place| Piece { code: code.clone(), offset, size, place }));
            let Some(size) = size else { return };
            offset = offset.saturating_add(size);
        }
    }
}

/// Evaluates one piece of an expression symbolically.
#[derive(Default)]
struct Machine {
    stack: [Expression; 4],
    depth: usize,
    /// The top of the stack has been dereferenced.
    loaded: bool,
    /// What has been added since.
    added: i64,
    is_value: bool,
    failed: bool,
}

impl Machine {
    fn pop(&mut self) -> Option<Expression> {
        self.depth = self.depth.checked_sub(1)?;
        Some(self.stack[self.depth])
    }

    fn run(&mut self, operation: Operation<Reader>, encoding: gimli::Encoding) -> Option<()> {
        let result = match operation {
            Operation::StackValue => {
                self.is_value = true;
                return Some(());
            }
            Operation::PlusConstant { value } if self.loaded && self.added == 0 => {
                self.added = i32::try_from(value).ok()?.into();
                return Some(());
            }
            _ if self.loaded => return None,
            Operation::Deref { size: 8, space: false, .. } => {
                self.loaded = true;
                return Some(());
            }
            Operation::Register { register } => {
                self.is_value = true;
                Expression::of(Base::Register(register.0), 0)
            }
            Operation::RegisterOffset { register, offset, .. } => Expression::of(Base::Register(register.0), offset),
            Operation::FrameOffset { offset } => Expression::of(Base::Frame, offset),
            Operation::CallFrameCFA => Expression::of(Base::CallFrame, 0),
            Operation::EntryValue { expression } => match gimli::Expression(expression).operations(encoding).next() {
                Ok(Some(Operation::Register { register })) => Expression::of(Base::EntryValue(register.0), 0),
                _ => return None,
            },
            Operation::UnsignedConstant { value } => Expression::number(value as i64),
            Operation::SignedConstant { value } => Expression::number(value),
            Operation::PlusConstant { value } => self.pop()?.plus(Expression::number(value as i64))?,
            Operation::Neg => self.pop()?.times(-1),
            Operation::Plus | Operation::Minus | Operation::Mul | Operation::Shl => {
                let (right, left) = (self.pop()?, self.pop()?);
                match operation {
                    Operation::Plus => left.plus(right)?,
                    Operation::Minus => left.plus(right.times(-1))?,
                    Operation::Mul => left.times(right.as_number()?),
                    _ => left.times(1i64.checked_shl(right.as_number()?.try_into().ok()?)?),
                }
            }
            _ => return None,
        };
        *self.stack.get_mut(self.depth)? = result;
        self.depth += 1;
        Some(())
    }

    fn place(mut self) -> Option<Place> {
        let top = self.pop().filter(|top| !self.failed && top.as_number().is_none())?;
        Some(match (self.loaded, self.is_value) {
            (false, true) => Place::Value(top),
            (true, false) => Place::Indirect(top, self.added),
            (true, true) if self.added != 0 => return None,
            _ => Place::Memory(top),
        })
    }
}
