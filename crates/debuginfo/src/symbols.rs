//! Symbol tables, and the words that the dynamic linker fills in.

use crate::elf::Elf;
use object::elf;
use object::read::elf::Sym;
use object::{LittleEndian as LE, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget};

#[derive(Clone, Copy)]
pub(crate) struct Symbol {
    pub name: &'static str,
    pub address: u64,
    pub size: u64,
}

/// Symbols in address order, one for each address.
pub(crate) struct Table(Vec<Symbol>);

pub(crate) struct Symbols {
    pub code: Table,
    pub data: Table,
    pub thread_local: Table,
}

impl Symbols {
    pub fn read<'a>(files: impl Iterator<Item = &'a Elf>) -> Self {
        let [mut code, mut data, mut thread_local] = [Vec::new(), Vec::new(), Vec::new()];
        for file in files {
            for symbol in file.parsed.symbols().chain(file.parsed.dynamic_symbols()) {
                let name = symbol.name().unwrap_or_default();
                if name.is_empty() || symbol.section_index().is_none() {
                    continue;
                }
                let table = match symbol.elf_symbol().st_type() {
                    elf::STT_FUNC | elf::STT_GNU_IFUNC => &mut code,
                    elf::STT_NOTYPE if symbol.size() > 0 && file.is_code(symbol.address()) => &mut code,
                    elf::STT_OBJECT => &mut data,
                    elf::STT_TLS => &mut thread_local,
                    _ => continue,
                };
                if symbol.size() > 0 {
                    table.push((symbol.is_local(), Symbol { name, address: symbol.address(), size: symbol.size() }));
                }
            }
        }
        Self { code: Table::new(code), data: Table::new(data), thread_local: Table::new(thread_local) }
    }
}

impl Table {
    /// Among aliases the public, plain name wins: `malloc` over `__libc_malloc`.
    fn new(mut symbols: Vec<(bool, Symbol)>) -> Self {
        let underscores = |name: &str| name.bytes().take_while(|&byte| byte == b'_').count();
        let rank = |&(local, Symbol { name, .. }): &(bool, Symbol)| (local, underscores(name), name.len(), name);
        symbols.sort_unstable_by(|a, b| a.1.address.cmp(&b.1.address).then_with(|| rank(a).cmp(&rank(b))));
        symbols.dedup_by_key(|(_, symbol)| symbol.address);
        Self(symbols.into_iter().map(|(_, symbol)| symbol).collect())
    }

    pub fn starts(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|symbol| symbol.address)
    }

    /// The next address at which a symbol starts or the present one ends.
    pub fn next_edge(&self, address: u64) -> Option<u64> {
        let next = self.0.get(self.0.partition_point(|symbol| symbol.address <= address)).map(|next| next.address);
        next.into_iter().chain(self.at(address).map(|symbol| symbol.address.saturating_add(symbol.size))).min()
    }

    pub fn at(&self, address: u64) -> Option<Symbol> {
        let after = self.0.partition_point(|symbol| symbol.address <= address);
        self.0[..after].last().copied().filter(|symbol| address - symbol.address < symbol.size)
    }
}

/// What the dynamic linker stores in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    /// An address in this module.
    Address(u64),
    /// The address of another module's symbol.
    Import(&'static str),
    /// The distance from the thread pointer to this offset of the module's thread-local block.
    ThreadOffset(u64),
    /// The first word of an argument of `__tls_get_addr`, which gives this offset of the module's block.
    ThreadIndex(u64),
    Other,
}

/// In address order.
pub(crate) struct Relocations(Vec<(u64, Word)>);

impl Relocations {
    pub fn read(file: &Elf) -> Self {
        let symbols = file.parsed.dynamic_symbol_table();
        let mut words = Vec::new();
        for (address, relocation) in file.parsed.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => symbols.as_ref().and_then(|table| table.symbol_by_index(index).ok()),
                _ => None,
            };
            let import = symbol.filter(|symbol| symbol.elf_symbol().is_undefined(LE));
            let value = symbol.map_or(0, |symbol| symbol.address()).wrapping_add_signed(relocation.addend());
            let word = match (r_type, import) {
                (elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT, Some(import)) => {
                    Word::Import(import.name().unwrap_or_default())
                }
                (_, Some(_)) => Word::Other,
                (elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_RELATIVE, _) => {
                    Word::Address(value)
                }
                (elf::R_X86_64_TPOFF64, _) => Word::ThreadOffset(value),
                (elf::R_X86_64_DTPMOD64, _) if symbol.is_some() => Word::ThreadIndex(value),
                (elf::R_X86_64_DTPMOD64, _) => {
                    stored(file, address.wrapping_add(8)).map_or(Word::Other, Word::ThreadIndex)
                }
                _ => Word::Other,
            };
            words.push((address, word));
        }
        words.sort_by_key(|word| word.0);
        words.shrink_to_fit();
        Self(words)
    }

    /// The word at `address` once the module is loaded, taking one with no relocation for an address.
    pub fn word(&self, file: &Elf, address: u64) -> Option<Word> {
        let last = self.0[..self.0.partition_point(|word| word.0 <= address)].last().filter(|word| word.0 == address);
        last.map(|word| word.1).or_else(|| stored(file, address).map(Word::Address))
    }
}

fn stored(file: &Elf, address: u64) -> Option<u64> {
    file.bytes_at(address).first_chunk().copied().map(u64::from_le_bytes)
}
