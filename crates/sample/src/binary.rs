//! An ELF file, as far as sampling needs it: segments, code and function bounds.

use crate::frames::FrameTable;
use crate::symbols::Symbols;
use memops_sys::file::{self, Mmap};
use object::{Architecture, Object, ObjectSegment, ObjectSymbol, SegmentFlags, SymbolKind};
use std::cell::OnceCell;
use std::fs::File;
use std::ops::Range;

struct Segment {
    addresses: Range<u64>,
    file: Range<u64>,
    executable: bool,
}

pub struct Binary {
    bytes: Mmap,
    pub build_id: Vec<u8>,
    pub architecture: Architecture,
    segments: Vec<Segment>,
    frames: OnceCell<FrameTable>,
    symbols: OnceCell<Symbols>,
}

impl Binary {
    /// `None` for anything but an ELF file.
    pub fn read(file: &File) -> Option<Self> {
        let bytes = file::map(file).ok()?;
        let elf = object::File::parse(&*bytes).ok()?;
        let span = |start: u64, size: u64| start..start.saturating_add(size);
        let segments = elf.segments().map(|segment| Segment {
            addresses: span(segment.address(), segment.size()),
            file: span(segment.file_range().0, segment.file_range().1),
            executable: matches!(segment.flags(), SegmentFlags::Elf { p_flags } if p_flags & object::elf::PF_X != 0),
        });
        Some(Self {
            build_id: elf.build_id().ok().flatten().unwrap_or_default().to_vec(),
            architecture: elf.architecture(),
            segments: segments.collect(),
            frames: OnceCell::new(),
            symbols: OnceCell::new(),
            bytes,
        })
    }

    fn elf(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    /// False for a separate debug file.
    pub fn has_code(&self) -> bool {
        self.segments.iter().any(|segment| segment.executable && !segment.file.is_empty())
    }

    /// What to add to an offset in this executable part of the file to get its address.
    pub fn offset_to_address(&self, mapped: Range<u64>) -> Option<u64> {
        let overlap =
            |segment: &&Segment| segment.file.end.min(mapped.end).saturating_sub(segment.file.start.max(mapped.start));
        let code = self.segments.iter().filter(|segment| segment.executable && overlap(segment) > 0);
        code.max_by_key(overlap).map(|segment| segment.addresses.start.wrapping_sub(segment.file.start))
    }

    /// The start of the segment that holds `address`.
    pub fn segment_start(&self, address: u64) -> Option<u64> {
        self.segment(address).map(|segment| segment.addresses.start)
    }

    fn segment(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.addresses.contains(&address))
    }

    /// The file's bytes from `address` to the end of its segment.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segment(address)?;
        let start = segment.file.start.checked_add(address - segment.addresses.start)?;
        self.bytes.get(start as usize..segment.file.end as usize)
    }

    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.elf()?.symbol_by_name(name).map(|symbol| symbol.address())
    }

    pub fn frames(&self) -> &FrameTable {
        self.frames.get_or_init(|| self.elf().map(|elf| FrameTable::read(&elf)).unwrap_or_default())
    }

    /// The function around `address`. Unwind tables give it even in a stripped file.
    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.frames().function(address).or_else(|| self.symbols().at(address).map(|(range, _)| range.clone()))
    }

    pub fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| {
            let Some(elf) = self.elf() else { return Symbols::default() };
            let code = elf.symbols().chain(elf.dynamic_symbols());
            let code = code.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
            Symbols::sorted(code.filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?))))
        })
    }

    /// Whether its instructions can be decoded, and so its accesses named.
    pub fn is_native(&self) -> bool {
        self.architecture == crate::x86::ARCHITECTURE
    }
}
