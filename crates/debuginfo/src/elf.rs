//! An ELF file, read in place.

use crate::Error;
use crate::compression::decompress;
use crate::store::{Slot, Stamp};
use object::elf;
use object::read::elf::{ElfFile64, ElfSection64, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) type Parsed = ElfFile64<'static, LE>;

pub(crate) struct Elf {
    pub path: PathBuf,
    pub bytes: &'static [u8],
    pub parsed: Parsed,
    pub stamp: Stamp,
    /// The sections that take up addresses, in address order.
    sections: Vec<Section>,
}

pub(crate) struct Section {
    pub name: &'static str,
    pub addresses: Range<u64>,
    pub executable: bool,
    /// Empty for `.bss`, and for every section of a separate debug file.
    pub bytes: &'static [u8],
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Unreadable { path: path.into(), cause };
        let unsupported = || Error::Unsupported { path: path.into() };
        // Opening a pipe would block.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(unsupported());
        }
        let file = std::fs::File::open(path).map_err(unreadable)?;
        let stamp = Stamp::new(&file.metadata().map_err(unreadable)?);
        let bytes = memops_sys::lasting::keep(memops_sys::file::map(&file).map_err(unreadable)?);
        let parsed = Parsed::parse(bytes).map_err(|_| unsupported())?;
        // The files of dwz and dwp name no machine.
        if !matches!(parsed.elf_header().e_machine.get(LE), elf::EM_X86_64 | elf::EM_NONE) {
            return Err(unsupported());
        }
        Ok(Self { path: path.into(), bytes, stamp, sections: loaded_sections(&parsed), parsed })
    }

    /// The same file, known by another path.
    pub fn moved_to(self, path: PathBuf) -> Self {
        Self { path, ..self }
    }

    pub fn build_id(&self) -> &'static [u8] {
        self.parsed.build_id().ok().flatten().unwrap_or_default()
    }

    pub fn has_dwarf(&self) -> bool {
        self.parsed.section_by_name(".debug_info").is_some_and(|section| section.file_range().is_some())
    }

    /// Whether the code may hold absolute addresses.
    pub fn has_fixed_address(&self) -> bool {
        self.parsed.elf_header().e_type.get(LE) == elf::ET_EXEC
    }

    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    pub fn section_at(&self, address: u64) -> Option<&Section> {
        let after = self.sections.partition_point(|section| section.addresses.start <= address);
        self.sections[..after].last().filter(|section| section.addresses.contains(&address))
    }

    /// Only a kernel has such a section, for its per-CPU data.
    pub fn is_in_section_at_zero(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| section.addresses.start == 0)
    }

    pub fn first_code(&self) -> u64 {
        self.sections.iter().find(|section| section.executable).map_or(0, |section| section.addresses.start)
    }

    /// Whether a segment includes `address`. The file's headers are loaded, though they are in no section.
    pub fn is_loaded(&self, address: u64) -> bool {
        let mut segments = self.parsed.elf_program_headers().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD);
        segments
            .any(|header| address.checked_sub(header.p_vaddr(LE)).is_some_and(|offset| offset < header.p_filesz(LE)))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| section.executable)
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_at(&self, address: u64) -> &'static [u8] {
        let rest = |section: &Section| section.bytes.get((address - section.addresses.start) as usize..);
        self.section_at(address).and_then(rest).unwrap_or_default()
    }

    /// How far below the thread pointer an executable's thread-local block starts.
    pub fn thread_block_size(&self) -> Option<u64> {
        let header = self.thread_segment()?;
        header.p_memsz(LE).checked_next_multiple_of(header.p_align(LE).max(1))
    }

    /// The addresses of the image from which each thread's block is copied.
    pub fn thread_image(&self) -> Option<Range<u64>> {
        let header = self.thread_segment()?;
        Some(header.p_vaddr(LE)..header.p_vaddr(LE).saturating_add(header.p_memsz(LE)))
    }

    fn thread_segment(&self) -> Option<&elf::ProgramHeader64<LE>> {
        self.parsed.elf_program_headers().iter().find(|header| header.p_type(LE) == elf::PT_TLS)
    }

    /// The contents of a debug section, decompressed and relocated. A missing section is empty, and a damaged one `None`.
    ///
    /// Sections of one name are joined: a `.dwo` file has one for each type unit.
    pub fn debug_section(&self, name: &str, store: Option<&Path>) -> Option<&'static [u8]> {
        let named = |found: &str| found == name || found.strip_prefix(".z") == name.strip_prefix('.');
        let mut joined = Cow::Borrowed(&[][..]);
        for section in self.parsed.sections().filter(|section| section.name().is_ok_and(named)) {
            let mut data = self.contents(&section, store)?;
            if self.parsed.kind() == object::ObjectKind::Relocatable {
                for (offset, relocation) in section.relocations() {
                    self.relocate(data.to_mut(), offset as usize, &relocation);
                }
            }
            if joined.is_empty() {
                joined = data;
            } else {
                joined.to_mut().extend_from_slice(&data);
            }
        }
        Some(match joined {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => bytes.leak(),
        })
    }

    fn contents(&self, section: &ElfSection64<'static, '_, LE>, store: Option<&Path>) -> Option<Cow<'static, [u8]>> {
        let stored = section.compressed_data().ok()?;
        let store = store.filter(|_| stored.format != object::CompressionFormat::None);
        let key = (self.stamp, self.build_id(), section.index().0);
        let Some(slot) = Slot::new(store, stored.uncompressed_size as usize, key) else { return decompress(stored) };
        slot.get().map(Cow::Borrowed).or_else(|| {
            let inflated = decompress(stored)?;
            slot.put(&inflated);
            // Unlike the heap, a file takes memory only for what is being read.
            Some(slot.get().map_or(inflated, Cow::Borrowed))
        })
    }

    fn relocate(&self, data: &mut [u8], offset: usize, relocation: &object::Relocation) -> Option<()> {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
        let value = self.parsed.symbol_by_index(symbol).ok()?.address().wrapping_add_signed(relocation.addend());
        let width = usize::from(relocation.size() / 8);
        data.get_mut(offset..)?.get_mut(..width)?.copy_from_slice(value.to_le_bytes().get(..width)?);
        Some(())
    }
}

fn loaded_sections(parsed: &Parsed) -> Vec<Section> {
    let mut sections = Vec::new();
    for section in parsed.sections() {
        let flags = section.elf_section_header().sh_flags(LE) as u32;
        if flags & elf::SHF_ALLOC != 0 && flags & elf::SHF_TLS == 0 && section.size() > 0 {
            sections.push(Section {
                name: section.name().unwrap_or_default(),
                addresses: section.address()..section.address().saturating_add(section.size()),
                executable: flags & elf::SHF_EXECINSTR != 0,
                bytes: section.data().unwrap_or_default(),
            });
        }
    }
    sections.sort_by_key(|section| section.addresses.start);
    sections
}
