//! One executable or shared library, and every question that can be asked of it.
#![allow(unused_variables)]

use crate::{Evidence, Finder, Operand, Pointee, Type, TypeId};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{} is not an x86-64 ELF program or library", path.display())]
    Unsupported { path: PathBuf },
}

/// One level of the source-level stack at an address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Demangled and qualified, with no hash, parameters or clone suffix.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// What lies at an address of a module's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Static {
    Variable(Variable),
    /// Literals, jump tables, vtables, unwind tables and the dynamic linker's tables.
    CompilerData,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Qualified by its namespaces and classes, but not by a function around it.
    pub name: String,
    /// `None` when only the symbol table knows the variable.
    pub ty: Option<TypeId>,
    /// Where the variable starts. For a thread-local variable, its offset in the module's block.
    pub address: u64,
    pub size: u64,
}

/// An ELF file and its debug info.
///
/// Opening is cheap. Units, functions and types are read when a query first needs them, and kept. Any number of
/// threads may ask at once. The files stay mapped for the life of the process, so open each module once.
pub struct Module {
    types: Vec<Type>,
}

impl Module {
    pub fn open(path: &Path, finder: &Finder) -> Result<Self, Error> {
        Self::open_copy(path, path, finder)
    }

    /// Reads the file `contents`, and looks for its debug info as if it lay at `path`.
    pub fn open_copy(path: &Path, contents: &Path, finder: &Finder) -> Result<Self, Error> {
        Ok(Self { types: Vec::new() })
    }

    /// Finds and indexes the debug info now, so that later queries need not. Meant for a background thread.
    pub fn prefetch(&self) {}

    /// Empty when the file has none.
    pub fn build_id(&self) -> &[u8] {
        &[]
    }

    /// Whether any DWARF was found.
    pub fn has_debug_info(&self) -> bool {
        false
    }

    /// Whether DWARF describes the function around `address`, with its variables and not only its lines.
    pub fn describes(&self, address: u64) -> bool {
        false
    }

    /// What has gone wrong so far: refused debug files, missing split units, damaged DWARF. Ask after the queries.
    pub fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The function at `address` and those that it was inlined into, innermost first. Empty when not even a symbol
    /// covers it. For a return address, ask about the byte before.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        Vec::new()
    }

    /// The name of the function that the call before `return_address` calls, directly or through the PLT or the GOT.
    pub fn callee(&self, return_address: u64) -> Option<String> {
        None
    }

    pub fn static_at(&self, address: u64) -> Static {
        Static::Unknown
    }

    /// The thread-local variable at `offset` in this module's block.
    pub fn thread_local_at(&self, offset: u64) -> Option<Variable> {
        None
    }

    /// The layout behind an id that this module gave out.
    pub fn ty(&self, id: TypeId) -> &Type {
        &self.types[id.0 as usize]
    }

    /// What a pointer type points to. `None` for `void`, a function, or a type that no unit defines.
    pub fn pointee(&self, pointer: TypeId) -> Option<TypeId> {
        None
    }

    /// The type arguments of a C++ template or a Rust generic, in order. `None` stands for one with no layout.
    pub fn type_arguments(&self, id: TypeId) -> Vec<Option<TypeId>> {
        Vec::new()
    }

    /// The typedefs that name a record, sorted.
    pub fn aliases(&self, id: TypeId) -> Vec<String> {
        Vec::new()
    }

    /// The distinct records with this qualified name; failing that, with this typedef or unqualified name.
    pub fn find_types(&self, name: &str) -> Vec<TypeId> {
        Vec::new()
    }

    /// The qualified names of all records and their typedefs, sorted, for suggesting near matches.
    pub fn type_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the code says about the memory that `operand` of the instruction at `address` reaches.
    ///
    /// The first question about a function analyses all of it, so ask about one function from one thread.
    pub fn evidence(&self, address: u64, operand: Operand) -> Evidence {
        Evidence::default()
    }

    /// What the result of the call before `return_address` points to, best first, going by how the caller uses it.
    ///
    /// Empty for a wrapper that only hands on a `void *`: ask about its caller next. A pointer to the middle of the
    /// block gives a negative offset.
    pub fn call_result(&self, return_address: u64) -> Vec<Pointee> {
        Vec::new()
    }

    /// Whether the function around `return_address` may return the result of that call unchanged, as a wrapper of
    /// an allocator does. Only then does its caller's [`call_result`](Self::call_result) speak of the same block.
    pub fn returns_call_result(&self, return_address: u64) -> bool {
        false
    }
}
