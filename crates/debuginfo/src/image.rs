//! A module's files, and the tables that are read from them on demand.

use crate::code::Target;
use crate::demangle::demangle;
use crate::dwarf::{Dwarf, EntryId, Row};
use crate::elf::Elf;
use crate::shared::{Cache, Warnings};
use crate::symbols::{Relocations, Symbols, Word};
use crate::types::Types;
use crate::x86::References;
use crate::{Finder, TypeId, Variable};
use std::sync::{Arc, OnceLock};

pub(crate) struct Image {
    /// Its path is the one that the program loaded it from.
    pub file: Elf,
    finder: Finder,
    warnings: Arc<Warnings>,
    debug_file: OnceLock<Option<Elf>>,
    types: OnceLock<Option<Types>>,
    symbols: OnceLock<Symbols>,
    relocations: OnceLock<Relocations>,
    references: OnceLock<References>,
    variables: Cache<EntryId, Option<Described>>,
    variable_names: Cache<EntryId, Option<Arc<str>>>,
    symbol_names: Cache<Global, Arc<str>>,
}

/// The address of a variable that lives as long as the process or a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Global {
    pub address: u64,
    pub thread_local: bool,
}

/// A variable that DWARF describes.
#[derive(Clone, Copy)]
pub(crate) struct Described {
    pub start: Global,
    pub ty: TypeId,
    size: u64,
    entry: EntryId,
}

impl Image {
    pub fn new(file: Elf, finder: &Finder) -> Self {
        Self {
            file,
            finder: finder.clone(),
            warnings: Arc::default(),
            debug_file: OnceLock::new(),
            types: OnceLock::new(),
            symbols: OnceLock::new(),
            relocations: OnceLock::new(),
            references: OnceLock::new(),
            variables: Cache::default(),
            variable_names: Cache::default(),
            symbol_names: Cache::default(),
        }
    }

    fn debug_file(&self) -> Option<&Elf> {
        if self.file.has_dwarf() {
            return None;
        }
        self.debug_file.get_or_init(|| self.finder.debug_file(&self.file, &self.warnings)).as_ref()
    }

    /// `None` without DWARF.
    pub fn types(&self) -> Option<&Types> {
        let load = || {
            let file = Some(self.debug_file().unwrap_or(&self.file)).filter(|file| file.has_dwarf())?;
            Some(Types::new(Dwarf::load(file, &self.file.path, &self.finder, &self.warnings)))
        };
        self.types.get_or_init(load).as_ref()
    }

    pub fn dwarf(&self) -> Option<&Dwarf> {
        self.types().map(|types| &types.dwarf)
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut all = self.warnings.all();
        all.extend(self.types.get().and_then(|types| types.as_ref()?.dwarf.missing_split_units()));
        all
    }

    pub fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| Symbols::read([&self.file].into_iter().chain(self.debug_file())))
    }

    pub fn references(&self) -> &References {
        self.references.get_or_init(|| References::read(self))
    }

    /// The symbol of the function that starts at a target.
    pub fn symbol_of(&self, target: Target) -> Option<&'static str> {
        match target {
            Target::Address(address) => {
                Some(self.symbols().code.at(address).filter(|found| found.address == address)?.name)
            }
            Target::Import(name) => Some(name),
            _ => None,
        }
    }

    /// The word at `address` once the module is loaded.
    pub fn word(&self, address: u64) -> Option<Word> {
        self.relocations().word(&self.file, address)
    }

    pub fn relocations(&self) -> &Relocations {
        self.relocations.get_or_init(|| Relocations::read(&self.file))
    }

    /// The same, for a word of the global offset table, which the program does not change.
    pub fn table_word(&self, address: u64) -> Option<Word> {
        self.file.section_at(address).filter(|section| section.name.starts_with(".got"))?;
        self.word(address)
    }

    /// The described variable that includes `at`.
    pub fn described(&self, at: Global) -> Option<Described> {
        let types = self.types()?;
        // Linkers put discarded variables at and near address 0. So is the kernel's per-CPU data, which has symbols.
        let is_low = !at.thread_local && self.file.is_in_section_at_zero(at.address);
        let low_symbol = if is_low { Some(self.symbol_at(at)?) } else { None };
        let is_real = |&&Row { key: address, entry, .. }: &&Row| match low_symbol {
            Some(symbol) => types.dwarf.entry(entry).is_some_and(|entry| entry.name() == symbol.name.split('.').next()),
            None => at.thread_local || self.file.section_at(address).is_some(),
        };
        let latest_start = low_symbol.map_or(at.address, |symbol| symbol.address);
        let rows = types.dwarf.catalog().variables_before(latest_start, at.thread_local).iter().filter(is_real);
        let read = |row: &Row| self.read_variable(types, Global { address: row.key, ..at }, row.entry);
        rows.filter_map(|row| self.variables.get_or(row.entry, || read(row)))
            .find(|variable| at.address - variable.start.address < variable.size)
    }

    fn read_variable(&self, types: &Types, start: Global, entry: EntryId) -> Option<Described> {
        let ty = types.of_copy(types.dwarf.entry(entry)?.type_id()?)?;
        // An initialised flexible array makes a variable larger than its type.
        let symbol = self.symbol_at(start).filter(|symbol| types.is_open_ended(ty) && symbol.address == start.address);
        Some(Described { start, ty, size: types.get(ty).size.max(symbol.map_or(0, |symbol| symbol.size)), entry })
    }

    fn symbol_at(&self, at: Global) -> Option<crate::symbols::Symbol> {
        let symbols = self.symbols();
        if at.thread_local { &symbols.thread_local } else { &symbols.data }.at(at.address)
    }

    /// The named variable that includes `at`, from DWARF or else from a symbol.
    pub fn variable(&self, at: Global) -> Option<Variable> {
        let from_dwarf = || {
            let Described { start, ty, size, entry } = self.described(at)?;
            let name =
                self.variable_names.get_or(entry, || self.dwarf()?.entry(entry)?.qualified_name().map(Arc::from));
            // rustc describes its vtables as variables.
            let name = name.filter(|name| !name.ends_with("{vtable}"))?;
            Some(Variable { name, ty: Some(ty), address: start.address, size })
        };
        from_dwarf().or_else(|| {
            let symbol = self.symbol_at(at).filter(|symbol| !is_compiler_symbol(symbol.name))?;
            let name =
                self.symbol_names.get_or(Global { address: symbol.address, ..at }, || demangle(symbol.name).into());
            Some(Variable { name, ty: None, address: symbol.address, size: symbol.size })
        })
    }

    /// Whether an address with no variable holds what a compiler or a linker made.
    pub fn is_compiler_data(&self, address: u64) -> bool {
        let holds_variables = |name: &str| {
            [".data", ".bss", ".ldata", ".lbss"].iter().any(|prefix| name.starts_with(prefix))
                && !name.starts_with(".data.rel.ro")
        };
        self.symbols().data.at(address).is_some_and(|symbol| is_compiler_symbol(symbol.name))
            || self.file.section_at(address).is_none_or(|section| !holds_variables(section.name))
                && self.file.is_loaded(address)
    }
}

/// Vtables, type information, guard variables, and the tables and constants that compilers label.
fn is_compiler_symbol(name: &str) -> bool {
    [
        "_ZT",
        "_ZGV",
        "CSWTCH.",
        ".L",
        "anon.",
        "switch.table.",
        "__const.",
        "_GLOBAL_OFFSET_TABLE_",
        "_DYNAMIC",
        "DW.ref.",
    ]
    .iter()
    .any(|prefix| name.starts_with(prefix))
}
