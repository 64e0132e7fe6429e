//! What a file says of its allocator: which one it is, and the `memory_*` probes in `.note.stapsdt`.

use super::x86::Operand;
use memops_profile::malloc::Allocator;
use memops_wire::malloc::{EVENT_NAMES, Probe};
use memops_wire::{Hook, HookKind};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SectionIndex};
use rustc_hash::FxHashMap;

const NT_STAPSDT: u32 = 3;
const NOP: u8 = 0x90;

pub struct Probes {
    pub allocator: Allocator,
    sites: Vec<Site>,
    /// The names that the agent has no number for. They are numbered after those that it has.
    other_names: Vec<String>,
}

struct Site {
    address: u64,
    event: u8,
    operands: Vec<Operand>,
}

/// A note's address, its idea of where `.stapsdt.base` is, and its name and arguments.
fn parse_note(description: &[u8]) -> Option<(u64, u64, &str, &str)> {
    let (addresses, texts) = description.split_first_chunk::<24>()?;
    let [address, base] = [0, 1].map(|index| u64::from_le_bytes(addresses.as_chunks().0[index]));
    let mut texts = str::from_utf8(texts).ok()?.split('\0');
    let (provider, name, arguments) = (texts.next()?, texts.next()?, texts.next()?);
    (provider == "libc" && name.starts_with("memory_")).then_some((address, base, name, arguments))
}

fn notes<'a>(file: &ElfFile64<'a, LE>) -> Option<Vec<(u64, u64, &'a str, &'a str)>> {
    let section = file.section_by_name(".note.stapsdt")?;
    let notes = section.elf_section_header().notes(LE, file.data()).ok()??;
    let probes = notes.map_while(Result::ok).filter(|note| note.name() == b"stapsdt" && note.n_type(LE) == NT_STAPSDT);
    Some(probes.filter_map(|note| parse_note(note.desc())).collect())
}

/// The allocator that defining this symbol gives away.
fn allocator_of(symbol: &[u8]) -> Allocator {
    match symbol {
        b"gnu_get_libc_version" | b"main_arena" => Allocator::Glibc,
        b"__dls3" | b"__libc_malloc_impl" => Allocator::Musl,
        b"mallctl" | b"je_mallctl" | b"_rjem_malloc" | b"_rjem_mallocx" => Allocator::Jemalloc,
        b"mi_malloc" | b"mi_malloc_aligned" => Allocator::Mimalloc,
        b"tc_malloc" | b"TCMallocInternalMalloc" => Allocator::Tcmalloc,
        _ => Allocator::Unknown,
    }
}

fn find_allocator(file: &ElfFile64<LE>) -> Allocator {
    let (mut known, mut has_malloc) = (Allocator::Unknown, false);
    let tables = [file.symbol_table(), file.dynamic_symbol_table()];
    for symbol in tables.iter().flatten().flat_map(|table| table.symbols()) {
        if symbol.section_index().is_some_and(|index| index != SectionIndex(0)) {
            let name = symbol.name_bytes().unwrap_or_default();
            known = known.max(allocator_of(name));
            // The dynamic linker of an older glibc has a weak one, for its own start.
            has_malloc |= name == b"malloc" && !symbol.is_weak() && symbol.is_global();
        }
    }
    if known == Allocator::Unknown && has_malloc { Allocator::Custom } else { known }
}

impl Probes {
    pub fn read(file: &ElfFile64<LE>) -> Self {
        let mut probes = Self { allocator: find_allocator(file), sites: Vec::new(), other_names: Vec::new() };
        let Some(notes) = notes(file).filter(|notes| !notes.is_empty()) else { return probes };
        let symbols: FxHashMap<_, _> =
            file.symbols().filter_map(|symbol| Some((symbol.name().ok()?, symbol.address()))).collect();
        let real_base = file.section_by_name(".stapsdt.base").map(|section| section.address());
        for (address, base, name, arguments) in notes {
            // Prelinking moves the sections and leaves the notes as they are.
            let address = address.wrapping_add(real_base.map_or(0, |real| real.wrapping_sub(base)));
            let is_nop = file.sections().any(|section| section.data_range(address, 1) == Ok(Some(&[NOP])));
            if is_nop && let Some(event) = probes.number(name) {
                let operand = |text| Operand::parse(text, &|name| symbols.get(name).copied()).unwrap_or_default();
                probes.sites.push(Site {
                    address,
                    event,
                    operands: arguments.split_whitespace().map(operand).collect(),
                });
            }
        }
        probes
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        EVENT_NAMES.iter().copied().chain(self.other_names.iter().map(String::as_str))
    }

    fn number(&mut self, name: &str) -> Option<u8> {
        if !self.names().any(|known| known == name) {
            self.other_names.push(name.to_owned());
        }
        self.names().position(|known| known == name)?.try_into().ok()
    }

    pub fn name(&self, event: u8) -> Option<&str> {
        self.names().nth(event.into())
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    pub fn hooks(&self) -> Vec<Hook> {
        let kind = HookKind::Probe as u32;
        self.sites
            .iter()
            .map(|site| Hook { address: site.address, kind, unit: site.event.into(), resolver: 0 })
            .collect()
    }

    /// The probe at an address of a process that adds `bias` to the file's addresses.
    pub fn at(&self, address: u64, bias: u64) -> Option<Probe> {
        let site = self.sites.iter().find(|site| site.address.wrapping_add(bias) == address)?;
        let argument = |index| site.operands.get(index).copied().map(|operand: Operand| operand.loaded_at(bias));
        let arguments = std::array::from_fn(|index| argument(index).unwrap_or_default());
        Some(Probe { arity: site.operands.len() as u64, arguments })
    }
}
