//! One executable or shared library, and every question that can be asked of it.

use crate::analyses::{Analyses, FunctionId};
use crate::demangle::demangle;
use crate::dwarf::{Entry, EntryId, Function};
use crate::elf::Elf;
use crate::flow::{Analysis, Passed, Signatures};
use crate::image::{Global, Image};
use crate::kept::{Copies, Kept, Question};
use crate::shared::Cache;
use crate::types::Types;
use crate::{Evidence, Finder, Operand, Pointee, Type, TypeId, callers, x86};
use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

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
    pub function: Option<Cow<'static, str>>,
    pub file: Option<Cow<'static, str>>,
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
    pub name: Arc<str>,
    /// `None` when only the symbol table knows the variable.
    pub ty: Option<TypeId>,
    /// Where the variable starts. For a thread-local variable, its offset in the module's block.
    pub address: u64,
    pub size: u64,
}

/// An ELF file and its debug info.
///
/// Opening is cheap. Units, functions and types are read when a query first needs them. Any number of
/// threads may ask at once. The files stay mapped for the life of the process, so open each module once.
pub struct Module {
    pub(crate) image: Image,
    pub(crate) signatures: Signatures,
    /// By function, argument register, and how many callers further back were asked.
    pub(crate) arguments: Cache<(u64, usize, u8), Passed>,
    kept: OnceLock<Option<Kept>>,
    functions: Cache<EntryId, Arc<Function>>,
    analyses: Analyses,
}

impl Module {
    pub fn open(path: &Path, finder: &Finder) -> Result<Self, Error> {
        Self::open_copy(path, path, finder)
    }

    /// Reads the file `contents`, and looks for its debug info as if it lay at `path`.
    pub fn open_copy(path: &Path, contents: &Path, finder: &Finder) -> Result<Self, Error> {
        let image = Image::new(Elf::open(contents)?.moved_to(path.into()), finder);
        let (signatures, arguments, kept, functions, analyses) = Default::default();
        Ok(Self { image, signatures, arguments, kept, functions, analyses })
    }

    /// Finds and indexes the debug info now, so that later queries need not. Meant for a background thread.
    pub fn prefetch(&self) {
        self.image.symbols();
        if let Some(types) = self.image.types() {
            self.kept();
            self.image.relocations();
            types.dwarf.catalog();
            types.typedefs();
        }
    }

    /// Spends more memory on analyses from now on, so that fewer are made twice.
    pub fn hasten(&self) {
        self.analyses.hasten();
    }

    /// Whether earlier runs asked about the function of an instruction, but not about its memory operand.
    pub fn was_passed_over(&self, address: u64) -> bool {
        let Some(Kept { answers, .. }) = self.kept() else { return false };
        let function =
            || self.image.symbols().code.at(address).map(|it| it.address..it.address.saturating_add(it.size));
        !answers.has(address, Question::Evidence(Operand::Memory))
            && function().is_some_and(|code| answers.covers(&code))
    }

    /// Empty when the file has none.
    pub fn build_id(&self) -> &[u8] {
        self.image.file.build_id()
    }

    /// Whether any DWARF was found.
    pub fn has_debug_info(&self) -> bool {
        self.image.types().is_some()
    }

    /// Whether DWARF describes the function around `address`, with its variables and not only its lines.
    pub fn describes(&self, address: u64) -> bool {
        // With line tables alone, a function has a name and nothing else.
        let is_full = |entry: Entry| {
            entry.has(gimli::DW_AT_frame_base) || entry.children().any(|child| child.has(gimli::DW_AT_location))
        };
        let known = self.kept().and_then(|kept| kept.frames.is_described(address));
        known.unwrap_or_else(|| self.function_at(address).is_some_and(is_full))
    }

    /// What has gone wrong so far: refused debug files, missing split units, damaged DWARF. Ask after the queries.
    pub fn warnings(&self) -> Vec<String> {
        self.image.warnings()
    }

    /// The function at `address` and those that it was inlined into, innermost first. Empty when not even a symbol
    /// covers it. For a return address, ask about the byte before.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let Some(kept) = self.kept() else { return self.read_frames(address) };
        kept.frames.get(address).unwrap_or_else(|| {
            let frames = self.read_frames(address);
            kept.frames.add(address, &frames, self.describes(address));
            frames
        })
    }

    fn read_frames(&self, address: u64) -> Vec<Frame> {
        let symbol = || self.image.symbols().code.at(address).map(|symbol| demangle(symbol.name).into());
        let dwarf = self.image.dwarf();
        if let (Some(dwarf), Some(entry)) = (dwarf, self.function_at(address)) {
            let mut frames = self.function(&entry).frames(dwarf, address);
            if let Some(outermost) = frames.last_mut().filter(|frame| frame.function.is_none()) {
                outermost.function = symbol();
            }
            return frames;
        }
        let (file, line) = dwarf.and_then(|dwarf| dwarf.line_at(address)).unwrap_or_default();
        let frame = Frame {
            function: symbol(),
            file: file.map(|file| file.to_owned().into()),
            line: (line != 0).then_some(line),
        };
        if frame == Frame::default() { Vec::new() } else { vec![frame] }
    }

    /// The name of the function that the call before `return_address` calls, directly or through the PLT or the GOT.
    pub fn callee(&self, return_address: u64) -> Option<String> {
        self.image.symbol_of(x86::call_before(&self.image, return_address)?).map(demangle)
    }

    pub fn static_at(&self, address: u64) -> Static {
        match self.image.variable(Global { address, thread_local: false }) {
            Some(variable) => Static::Variable(variable),
            None if self.image.is_compiler_data(address) => Static::CompilerData,
            None => Static::Unknown,
        }
    }

    /// The thread-local variable at `offset` in this module's block.
    pub fn thread_local_at(&self, offset: u64) -> Option<Variable> {
        self.image.variable(Global { address: offset, thread_local: true })
    }

    /// The layout behind an id that this module gave out.
    pub fn ty(&self, id: TypeId) -> &Type {
        self.types().get(id)
    }

    /// What a pointer type points to. `None` for `void`, a function, or a type that no unit defines.
    pub fn pointee(&self, pointer: TypeId) -> Option<TypeId> {
        self.types().pointee(pointer)
    }

    /// The type arguments of a C++ template or a Rust generic, in order. `None` stands for one with no layout.
    pub fn type_arguments(&self, id: TypeId) -> Vec<Option<TypeId>> {
        self.types().arguments(id)
    }

    /// The typedefs that name a record, sorted.
    pub fn aliases(&self, id: TypeId) -> Vec<String> {
        self.types().aliases(id)
    }

    /// The distinct records with this qualified name; failing that, with this typedef or unqualified name.
    pub fn find_types(&self, name: &str) -> Vec<TypeId> {
        self.image.types().map(|types| types.find(name)).unwrap_or_default()
    }

    /// The qualified names of all records and their typedefs, sorted, for suggesting near matches.
    pub fn type_names(&self) -> Vec<String> {
        self.image.types().map(Types::names).unwrap_or_default()
    }

    /// What the code says about the memory that `operand` of the instruction at `address` reaches.
    ///
    /// The first question about a function analyses all of it, so ask about one function at a time, from one thread.
    pub fn evidence(&self, address: u64, operand: Operand) -> Evidence {
        if !self.has_debug_info() {
            return Evidence::default();
        }
        let inside = if matches!(operand, Operand::CallArgument(_)) { address.wrapping_sub(1) } else { address };
        let ask = |analysis: &Analysis| {
            analysis.evidence(&self.image, address, operand, &|at| self.passed(analysis.start, at, callers::DEPTH))
        };
        self.answer(address, Question::Evidence(operand), || self.analysed(inside, ask).unwrap_or_default())
    }

    /// What the result of the call before `return_address` points to, best first, going by how the caller uses it.
    ///
    /// Empty for a wrapper that only hands on a `void *`: ask about its caller next. A pointer to the middle of the
    /// block gives a negative offset.
    pub fn call_result(&self, return_address: u64) -> Vec<Pointee> {
        let ask = |analysis: &Analysis| analysis.call_result(&self.image, return_address);
        let pointees = || self.analysed(return_address.wrapping_sub(1), ask).unwrap_or_default();
        let answer = || Evidence { pointees: pointees(), ..Evidence::default() };
        self.answer(return_address, Question::CallResult, answer).pointees
    }

    /// What the function around `return_address` adds to the result of that call, if it may return it as a wrapper of
    /// an allocator does. Only then does its caller's [`call_result`](Self::call_result) speak of the same block.
    pub fn returns_call_result(&self, return_address: u64) -> Option<u64> {
        let ask = |analysis: &Analysis| analysis.returns_call_result(return_address).map(u64::cast_signed);
        let answer =
            || Evidence { displacement: self.analysed(return_address.wrapping_sub(1), ask), ..Evidence::default() };
        self.answer(return_address, Question::ReturnsCallResult, answer).displacement.map(i64::cast_unsigned)
    }

    /// Keeps the answers and the frames so far for later runs, if the module is large enough for the finder's store.
    pub fn keep_answers(&self) {
        // A later run must find any damage too, in order to warn of it.
        if let Some(Some(kept)) = self.kept.get().filter(|_| self.warnings().is_empty()) {
            kept.save();
            self.types().copies.iter().for_each(Copies::save);
        }
    }

    fn kept(&self) -> Option<&Kept> {
        self.kept.get_or_init(|| Kept::load(&self.image)).as_ref()
    }

    fn answer(&self, address: u64, question: Question, compute: impl FnOnce() -> Evidence) -> Evidence {
        let Some(kept) = self.kept() else { return compute() };
        kept.answers.get(&self.image, address, question).unwrap_or_else(|| {
            let answer = compute();
            kept.answers.add(&self.image, address, question, &answer);
            answer
        })
    }

    fn types(&self) -> &Types {
        self.image.types().expect("a module with no debug info gives out no type ids")
    }

    fn function_at(&self, address: u64) -> Option<Entry<'_>> {
        self.image.dwarf()?.function_at(address)
    }

    fn function(&self, entry: &Entry) -> Arc<Function> {
        self.functions.get_or(entry.id, || Arc::new(Function::read(entry)))
    }

    pub(crate) fn is_analysed(&self, address: u64) -> bool {
        self.function_at(address).is_some_and(|entry| self.analyses.has(FunctionId::Described(entry.id)))
    }

    /// Asks a question of the analysis of the function around `address`.
    pub(crate) fn analysed<T>(&self, address: u64, ask: impl FnOnce(&Analysis) -> Option<T>) -> Option<T> {
        let (entry, symbol) = (self.function_at(address), || self.image.symbols().code.at(address));
        let id = match &entry {
            Some(entry) => FunctionId::Described(entry.id),
            None => FunctionId::Symbol(symbol()?.address),
        };
        let analyse = || {
            let ranges = match &entry {
                Some(entry) => entry.ranges(),
                None => symbol().iter().map(|found| found.address..found.address.saturating_add(found.size)).collect(),
            };
            let described = entry.map(|entry| (entry.clone(), self.function(&entry)));
            Analysis::new(&self.image, &self.signatures, ranges, described)
        };
        ask(self.analyses.get_or(id, analyse).get()?.as_ref()?)
    }
}
