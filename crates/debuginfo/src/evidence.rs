//! What the code says about the memory that one instruction reaches.

use crate::TypeId;
use crate::image::Global;
use std::sync::Arc;
use zerocopy::{FromZeros, Immutable, IntoBytes};

/// Which address of an instruction a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The memory operand of the instruction.
    Memory,
    /// The source register of a string instruction.
    StringSource,
    /// The destination register of a string instruction.
    StringDestination,
    /// This integer argument, counted from 0, of the call that returns to the address.
    CallArgument(u8),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    /// The types that the address points into, best first: those that hold the access before those that do not, and
    /// an enclosing type before one that it encloses.
    ///
    /// There are several when the program views one address in several ways: a header and the object that starts with
    /// it, a list link and its container, a member's address passed to an inlined function.
    pub pointees: Vec<Pointee>,
    pub kind: OperandKind,
    /// What the value that is loaded or stored points to, when the code says so apart from the member's own type.
    pub value_pointee: Option<TypeId>,
    /// How far the address is from a pointer that the function was given or has loaded, when that is a constant.
    pub displacement: Option<i64>,
}

/// An address lies `offset` bytes into an object of type `ty`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointee {
    pub ty: TypeId,
    /// With an `index`, this is the offset that element 0 would give.
    pub offset: i64,
    /// The address also moves over an array inside `ty`. Of nested arrays, this is the innermost.
    pub index: Option<Index>,
    /// The code indexes or steps over whole objects of type `ty`, so the object is an element of an array.
    pub in_array: bool,
    /// Whether `offset` lies in `ty`, counting a flexible array at its end. When it does not, the code has cast the
    /// pointer or stepped to a neighbour: there is a `ty` at the address less `offset`, but it names nothing here.
    pub inside: bool,
    pub source: Source,
    /// The static or thread-local variable that the object is.
    pub variable: Option<Arc<str>>,
    pub(crate) global: Option<Global>,
}

/// The address is `Pointee::offset + n * stride` for some `n` below `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    pub stride: u64,
    /// `None` for a flexible array, and for an array of one element at the end of its type.
    pub count: Option<u64>,
}

/// Where a type came from, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, FromZeros, IntoBytes, Immutable)]
#[repr(u8)]
pub enum Source {
    /// The code stores this class's vtable pointer in the object. Constructors and destructors store those of the
    /// bases too, so the dynamic type is the most derived class of all that are stored.
    Vtable,
    /// The address of a static or thread-local variable.
    Static,
    /// A variable or parameter that holds the pointer.
    Variable,
    /// The declared type of the member that the pointer was loaded from, or of the function that returned it.
    Declared,
    /// What the pointer is later used as: an argument, a result, or the value of a member.
    Use,
}

/// How the instruction treats the bytes, for choosing among the arms of a union.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromZeros, IntoBytes, Immutable)]
#[repr(u8)]
pub enum OperandKind {
    /// A plain copy, which says nothing: compilers move floats and pointers through integer registers too.
    #[default]
    Unknown,
    /// Integer arithmetic or a conversion from an integer.
    Integer,
    /// A whole word that is added or subtracted.
    IntegerOrPointer,
    /// A scalar floating-point operation.
    Float,
    /// A whole vector register, which may well be a copy of several members.
    Vector,
    /// The value is used as an address, or is known to be one.
    Pointer,
}
