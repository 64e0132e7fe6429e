//! The units of a module's DWARF, wherever each of them lives.

mod catalog;
mod entry;
mod function;
mod index;
mod lines;
mod location;
mod split;

pub(crate) use catalog::Catalog;
pub(crate) use entry::Entry;
pub(crate) use function::{Function, Local, ScopeId, Unplaced};
pub(crate) use location::{Base, Expression, Piece, Place};

use crate::elf::Elf;
use crate::shared::{Warnings, in_parallel};
use crate::{Finder, Language};
use gimli::{SectionId, UnitSectionOffset, UnitType};
use index::UnitIndex;
use lines::Lines;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub(crate) type Reader = gimli::EndianSlice<'static, gimli::LittleEndian>;
type Sections = gimli::Dwarf<Reader>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct UnitId(u32);

/// The place of a debugging information entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct EntryId {
    unit: UnitId,
    offset: u32,
}

struct Unit {
    sections: Arc<Sections>,
    header: gimli::UnitHeader<Reader>,
    /// The unit in the main file that stands for this split one.
    skeleton: Option<UnitId>,
    parsed: OnceLock<Option<gimli::Unit<Reader>>>,
    split: OnceLock<Option<UnitId>>,
    index: OnceLock<UnitIndex>,
    lines: OnceLock<Lines>,
}

pub(crate) struct Dwarf {
    /// The module's own path, near which its split units may be.
    path: PathBuf,
    finder: Finder,
    warnings: Arc<Warnings>,
    units: boxcar::Vec<Unit>,
    /// The units of `.debug_info` in the main file and in the supplement, with their offsets.
    main: Vec<(usize, UnitId)>,
    supplement: Vec<(usize, UnitId)>,
    /// The type behind each signature. Split files add theirs as they are opened.
    signatures: Mutex<FxHashMap<u64, EntryId>>,
    package: OnceLock<Option<gimli::DwarfPackage<Reader>>>,
    missing_split_units: Mutex<Vec<PathBuf>>,
    code: OnceLock<Vec<(Range<u64>, UnitId)>>,
    /// Where the module's code starts. Linkers move what they discard to below that.
    first_code: u64,
    thread_image: Range<u64>,
    catalog: OnceLock<Catalog>,
}

impl Dwarf {
    pub fn load(file: &Elf, path: &Path, finder: &Finder, warnings: &Arc<Warnings>) -> Self {
        let supplement = finder.supplement(file, warnings).map(|file| Arc::new(sections(&file, false, warnings)));
        let mut main = sections(file, false, warnings);
        main.sup.clone_from(&supplement);
        let mut dwarf = Self {
            path: path.into(),
            finder: finder.clone(),
            warnings: warnings.clone(),
            units: boxcar::Vec::new(),
            main: Vec::new(),
            supplement: Vec::new(),
            signatures: Mutex::default(),
            package: OnceLock::new(),
            missing_split_units: Mutex::default(),
            code: OnceLock::new(),
            first_code: file.first_code().max(1),
            thread_image: file.thread_image().unwrap_or_default(),
            catalog: OnceLock::new(),
        };
        dwarf.main = dwarf.add_units(&Arc::new(main), None);
        dwarf.supplement = supplement.map(|sections| dwarf.add_units(&sections, None)).unwrap_or_default();
        dwarf
    }

    /// Registers every unit of one file, and returns those that are not type units.
    fn add_units(&self, sections: &Arc<Sections>, skeleton: Option<UnitId>) -> Vec<(usize, UnitId)> {
        let (mut info, mut types) = (sections.units(), sections.type_units());
        let headers = std::iter::from_fn(|| self.checked(info.next())?)
            .chain(std::iter::from_fn(|| self.checked(types.next())?));
        let mut added = Vec::new();
        for header in headers {
            let push = || {
                UnitId(self.units.push(Unit {
                    sections: sections.clone(),
                    header,
                    skeleton,
                    parsed: OnceLock::new(),
                    split: OnceLock::new(),
                    index: OnceLock::new(),
                    lines: OnceLock::new(),
                }) as u32)
            };
            match (header.type_(), header.offset()) {
                (
                    UnitType::Type { type_signature, type_offset }
                    | UnitType::SplitType { type_signature, type_offset },
                    _,
                ) => {
                    let mut signatures = self.signatures.lock().unwrap_or_else(PoisonError::into_inner);
                    signatures
                        .entry(type_signature.0)
                        .or_insert_with(|| EntryId { unit: push(), offset: type_offset.0 as u32 });
                }
                (_, UnitSectionOffset::DebugInfoOffset(offset)) => added.push((offset.0, push())),
                _ => {}
            }
        }
        added
    }

    /// Turns damage into a warning.
    fn checked<T>(&self, result: gimli::Result<T>) -> Option<T> {
        result.inspect_err(|_| self.warnings.add(damaged(&self.path))).ok()
    }

    fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0 as usize]
    }

    fn parsed(&self, id: UnitId) -> Option<&gimli::Unit<Reader>> {
        let unit = self.unit(id);
        let parse = || {
            let mut parsed = self.checked(unit.sections.unit(unit.header))?;
            if let Some(skeleton) = unit.skeleton.and_then(|skeleton| self.parsed(skeleton)) {
                parsed.copy_relocated_attributes(skeleton);
            }
            Some(parsed)
        };
        unit.parsed.get_or_init(parse).as_ref()
    }

    fn root(&self, unit: UnitId) -> Option<Entry<'_>> {
        self.entry(EntryId { unit, offset: self.unit(unit).header.header_size() as u32 })
    }

    /// A partial unit states no language, and takes that of the module's last unit that does.
    fn language(&self, unit: UnitId) -> Language {
        let stated = |unit| match self.root(unit)?.attribute(gimli::DW_AT_language)? {
            gimli::AttributeValue::Language(language) => Some(language),
            _ => None,
        };
        let others = || {
            self.main
                .iter()
                .rev()
                .find_map(|&(_, unit)| stated(unit).filter(|&found| found != gimli::DW_LANG_Mips_Assembler))
        };
        match stated(unit).or_else(others) {
            Some(gimli::DW_LANG_Rust) => Language::Rust,
            Some(
                gimli::DW_LANG_C_plus_plus
                | gimli::DW_LANG_C_plus_plus_03
                | gimli::DW_LANG_C_plus_plus_11
                | gimli::DW_LANG_C_plus_plus_14
                | gimli::DW_LANG_C_plus_plus_17
                | gimli::DW_LANG_C_plus_plus_20,
            ) => Language::Cpp,
            _ => Language::C,
        }
    }

    /// The unit of the main file whose code includes `address`.
    fn unit_at(&self, address: u64) -> Option<UnitId> {
        covering(self.code.get_or_init(|| self.code_ranges()), address)
    }

    fn code_ranges(&self) -> Vec<(Range<u64>, UnitId)> {
        let mut ranges = Vec::new();
        let Some(&(_, first)) = self.main.first() else { return ranges };
        let mut headers = self.unit(first).sections.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let Ok(at) = self.main.binary_search_by_key(&header.debug_info_offset().0, |unit| unit.0) else { continue };
            let mut entries = header.entries();
            while let Ok(Some(entry)) = entries.next() {
                ranges.push((entry.range().begin..entry.range().end, self.main[at].1));
            }
        }
        // clang writes no `.debug_aranges` unless it is asked to.
        let listed: FxHashSet<UnitId> = ranges.iter().map(|range| range.1).collect();
        for &(_, unit) in self.main.iter().filter(|(_, unit)| !listed.contains(unit)) {
            ranges.extend(self.root(unit).iter().flat_map(Entry::ranges).map(|range| (range, unit)));
        }
        ranges.retain(|(range, _)| range.start >= self.first_code && !range.is_empty());
        sort_ranges(&mut ranges);
        ranges
    }

    /// The function, not an inlined one, whose code includes `address`.
    pub fn function_at(&self, address: u64) -> Option<Entry<'_>> {
        let unit = self.full_unit(self.unit_at(address)?);
        self.entry(EntryId { unit, offset: covering(&self.index(unit).functions, address)? })
    }

    /// The file and line of the instruction at `address`.
    pub fn line_at(&self, address: u64) -> Option<(Option<&str>, u32)> {
        let lines = self.lines(self.unit_at(address)?);
        lines.at(address).map(|(file, line)| (lines.file(file), line))
    }

    fn lines(&self, unit: UnitId) -> &Lines {
        let unit = self.unit(unit).skeleton.unwrap_or(unit);
        self.unit(unit).lines.get_or_init(|| Lines::read(self, unit).unwrap_or_default())
    }

    fn index(&self, unit: UnitId) -> &UnitIndex {
        self.unit(unit).index.get_or_init(|| UnitIndex::read(self, unit))
    }

    /// What all the units define. The first call reads every one of them.
    pub fn catalog(&self) -> &Catalog {
        self.catalog.get_or_init(|| {
            in_parallel(self.main.len(), |at| _ = self.full_unit(self.main[at].1));
            let units: Vec<UnitId> = self.units.iter().map(|(at, _)| UnitId(at as u32)).collect();
            in_parallel(units.len(), |at| _ = self.index(units[at]));
            Catalog::new(units.iter().map(|&unit| (unit, self.index(unit))))
        })
    }
}

fn damaged(path: &Path) -> String {
    format!(
        "the debug info of {} is damaged, so some types and lines are missing; rebuild or reinstall it",
        path.display()
    )
}

fn reader(bytes: &'static [u8]) -> Reader {
    Reader::new(bytes, gimli::LittleEndian)
}

/// Reads the sections of a main file or of a split one. Compressed sections are inflated side by side.
fn sections(file: &Elf, split: bool, warnings: &Warnings) -> Sections {
    use SectionId::*;
    const USED: [SectionId; 13] = [
        DebugInfo,
        DebugLocLists,
        DebugLoc,
        DebugLine,
        DebugStr,
        DebugTypes,
        DebugRngLists,
        DebugRanges,
        DebugAbbrev,
        DebugAddr,
        DebugAranges,
        DebugLineStr,
        DebugStrOffsets,
    ];
    let contents = [const { OnceLock::new() }; USED.len()];
    let read = |at: usize| {
        let Some(name) = (if split { USED[at].dwo_name() } else { Some(USED[at].name()) }) else { return };
        match file.debug_section(name) {
            Ok(bytes) => _ = contents[at].set(bytes),
            Err(_) => warnings.add(damaged(&file.path)),
        }
    };
    if split {
        (0..USED.len()).for_each(read);
    } else {
        in_parallel(USED.len(), read);
    }
    let bytes = |id| USED.iter().position(|&used| used == id).and_then(|at| contents[at].get().copied());
    let Ok(sections) = Sections::load(|id| Ok::<_, std::convert::Infallible>(reader(bytes(id).unwrap_or_default())));
    sections
}

/// Sorts ranges for [`covering`], and drops those that an earlier one includes.
fn sort_ranges<T>(ranges: &mut Vec<(Range<u64>, T)>) {
    ranges.sort_by_key(|(range, _)| range.start);
    ranges.dedup_by(|next, kept| next.0.end <= kept.0.end);
}

fn covering<T: Copy>(ranges: &[(Range<u64>, T)], address: u64) -> Option<T> {
    let after = ranges.partition_point(|(range, _)| range.start <= address);
    ranges[..after].last().filter(|(range, _)| range.contains(&address)).map(|&(_, value)| value)
}
