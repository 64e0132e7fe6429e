//! What the agent needs to know of an ELF file. Addresses here are the file's own.

use crate::hooks::{self, Rules};
use crate::malloc::Probes;
use memops_wire::shadow::GRANULE;
use memops_wire::{self as wire, Data, HookKind};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, elf};
use std::ops::Range;

/// Data that no large symbol describes is counted by exact offset up to this size, and beyond it as one object.
const LARGEST_FINE_RANGE: u64 = 512 << 10;
/// Leaves the payload room for the hooks.
const MOST_LARGE_OBJECTS: usize = 4000;

pub struct Load {
    pub addresses: Range<u64>,
    pub file: Range<u64>,
    pub executable: bool,
    pub writable: bool,
}

pub struct Elf {
    pub loads: Vec<Load>,
    pub eh_frame: [u64; 2],
    pub eh_frame_hdr: [u64; 2],
    pub linker_tables: [[u64; 2]; 2],
    pub hooks: Vec<wire::Hook>,
    pub probes: Probes,
    pub data: Vec<Data>,
    pub build_id: Vec<u8>,
    pub is_loader: bool,
    pub is_libc: bool,
    /// The code of the function `exit`.
    pub exit: Option<Range<u64>>,
    /// Data that holds the main arena of glibc's allocator.
    pub arena: Option<Range<u64>>,
}

impl Elf {
    pub fn parse(bytes: &[u8], rules: &Rules) -> Option<Self> {
        let file = ElfFile64::<LE>::parse(bytes).ok()?;
        let headers = |kind| file.elf_program_headers().iter().filter(move |header| header.p_type(LE) == kind);
        let loads: Vec<Load> = headers(elf::PT_LOAD)
            .map(|header| Load {
                addresses: header.p_vaddr(LE)..header.p_vaddr(LE).saturating_add(header.p_memsz(LE)),
                file: header.p_offset(LE)..header.p_offset(LE).saturating_add(header.p_filesz(LE)),
                executable: header.p_flags(LE) & elf::PF_X != 0,
                writable: header.p_flags(LE) & elf::PF_W != 0,
            })
            .collect();
        let loaded = |[start, size]: [u64; 2]| {
            let inside = |load: &Load| load.addresses.contains(&start) && size <= load.addresses.end - start;
            if loads.iter().any(inside) { [start, size] } else { [0, 0] }
        };
        let section = |name| file.section_by_name(name).map_or([0, 0], |section| [section.address(), section.size()]);
        let index =
            headers(elf::PT_GNU_EH_FRAME).next().map_or([0, 0], |header| [header.p_vaddr(LE), header.p_memsz(LE)]);

        let probes = Probes::read(&file);
        let (mut hooks, mut objects) = (probes.hooks(), Vec::new());
        let (mut exit, mut arena, mut shims) = (None, None, Vec::new());
        for symbol in file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.section_index().is_some()) {
            let (address, kind) = (symbol.address(), symbol.elf_symbol().st_type());
            let span = address..address.saturating_add(symbol.size());
            match (kind, symbol.name_bytes()) {
                (elf::STT_FUNC, Ok(b"exit")) => exit = Some(span.clone()),
                (elf::STT_OBJECT, Ok(b"main_arena")) => arena = Some(span.clone()),
                _ => {}
            }
            if kind == elf::STT_OBJECT && symbol.size() > wire::SMALL_BYTES {
                objects.push(span);
            } else if matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC)
                && let Some((hook, unit)) = symbol.name().ok().and_then(|name| rules.hook(name))
            {
                shims.extend(symbol.name().ok().and_then(hooks::rust_shim).map(|method| (address, method)));
                hooks.push(wire::Hook {
                    address,
                    kind: hook as u32,
                    unit,
                    resolver: (kind == elf::STT_GNU_IFUNC).into(),
                });
            }
        }
        hooks.extend(hooks::rust::methods(&file, &shims));
        // Where aliases disagree, the kind that comes first is the more general.
        hooks.sort_by_key(|hook| (hook.address, hook.kind));
        hooks.dedup_by_key(|hook| hook.address);
        objects.sort_by_key(|object| object.start);
        objects.dedup();
        objects.truncate(MOST_LARGE_OBJECTS);
        Some(Self {
            eh_frame: loaded(section(".eh_frame")),
            eh_frame_hdr: loaded(index),
            linker_tables: [".got", ".got.plt"].map(section),
            data: loads.iter().flat_map(|load| divide(load, &objects)).collect(),
            build_id: file.build_id().ok().flatten().unwrap_or_default().to_vec(),
            is_loader: rules.is_loader(),
            is_libc: rules.is_libc(),
            exit,
            arena: arena.or_else(|| loads.last().filter(|_| rules.is_libc()).map(|data| data.addresses.clone())),
            hooks,
            probes,
            loads,
        })
    }

    pub fn has_allocator(&self) -> bool {
        self.hooks.iter().any(|hook| hook.kind == HookKind::Malloc as u32)
    }
}

/// Cuts a segment into its large objects and the ranges between them, at granules.
fn divide(load: &Load, objects: &[Range<u64>]) -> Vec<Data> {
    let down = |address: u64| address / GRANULE * GRANULE;
    let between = |start, end| Data { start, end, large: (load.executable || end - start > LARGEST_FINE_RANGE).into() };
    let (mut at, mut parts) = (down(load.addresses.start), Vec::new());
    for object in objects.iter().filter(|object| object.end <= load.addresses.end) {
        let start = object.start.next_multiple_of(GRANULE);
        if start >= at {
            parts.extend([between(at, start), Data { start, end: down(object.end), large: 1 }]);
            at = down(object.end);
        }
    }
    parts.push(between(at, load.addresses.end));
    parts.retain(|part| part.start < part.end);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_object_has_the_granules_that_are_wholly_its_own() {
        let load = Load { addresses: 0x1004..0x9000, file: 0..0, executable: false, writable: true };
        let parts = divide(&load, &[0x10..0x1000, 0x2004..0x4004, 0x3000..0x5000]);
        let spans: Vec<_> = parts.iter().map(|part| (part.start, part.end, part.large)).collect();
        assert_eq!(spans, [(0x1000, 0x2008, 0), (0x2008, 0x4000, 1), (0x4000, 0x9000, 0)]);
    }
}
