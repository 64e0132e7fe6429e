//! What ELF, DWARF and machine code say about a program: symbols, type layouts and instruction evidence.
//!
//! Everything hangs off a [`Module`]. Addresses are those of the ELF file, before any load bias. This crate knows
//! nothing about recordings, and it does not guess: where the facts run out, the answer is empty.

mod analyses;
mod callers;
mod code;
mod compression;
mod debuginfod;
mod demangle;
mod dwarf;
mod elf;
mod evidence;
mod finder;
mod flow;
mod image;
mod kept;
mod layout;
mod module;
mod shared;
mod store;
mod symbols;
mod tables;
mod types;
mod vtables;
mod x86;

pub use demangle::demangle;
pub use evidence::{Evidence, Index, Operand, OperandKind, Pointee, Source};
pub use finder::Finder;
pub use layout::{Bits, Field, FieldRole, Language, RecordKind, ScalarKind, Shape, Type, TypeId};
pub use module::{Error, Frame, Module, Static, Variable};
pub use tables::Table;
