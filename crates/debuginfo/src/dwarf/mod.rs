//! The units of a module's DWARF, wherever each of them lives.

mod abbreviations;
mod catalog;
mod entry;
mod function;
mod headers;
mod index;
mod lines;
mod location;
mod scan;
mod sections;
mod split;
mod unit;

pub(crate) use catalog::{Catalog, Row};
pub(crate) use entry::Entry;
pub(crate) use function::{Function, Local, ScopeId, Unplaced};
pub(crate) use location::{Base, Expression, Piece, Place};

use crate::Finder;
use crate::elf::Elf;
use crate::shared::{Cache, Warnings, in_parallel};
use crate::store::{Slot, Stamp};
use gimli::{Section, UnitSectionOffset, UnitType};
use lines::Lines;
use rustc_hash::{FxHashMap, FxHashSet};
use sections::sections;
use std::borrow::Cow;
use std::hash::Hash;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use unit::Unit;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(crate) type Reader = gimli::EndianSlice<'static, gimli::LittleEndian>;
type Sections = gimli::Dwarf<Reader>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct UnitId(u32);

/// The place of a debugging information entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct EntryId {
    unit: UnitId,
    offset: u32,
}

pub(crate) struct Dwarf {
    /// The module's own path, near which its split units may be.
    path: PathBuf,
    /// The file that holds the main units, which a package of split ones may be named after.
    debug_path: PathBuf,
    /// Tell the main file and the supplement from all others.
    stamps: (Stamp, &'static [u8], Option<Stamp>),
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
    /// By the address of their section and their offset in it. Type units and the units of dwz share theirs.
    abbreviations: Cache<(usize, usize), gimli::Result<Arc<gimli::Abbreviations>>>,
    listed_code: OnceLock<ListedCode>,
    /// The code of the units that `.debug_aranges` leaves out. clang writes that section only when asked to.
    other_code: OnceLock<Vec<(Range<u64>, UnitId)>>,
    /// Where the module's code starts. Linkers move what they discard to below that.
    first_code: u64,
    thread_image: Range<u64>,
    catalog: OnceLock<Catalog>,
}

/// What `.debug_aranges` says.
#[derive(Default)]
struct ListedCode {
    ranges: Vec<(Range<u64>, UnitId)>,
    units: FxHashSet<UnitId>,
}

impl Dwarf {
    pub fn load(file: &Elf, path: &Path, finder: &Finder, warnings: &Arc<Warnings>) -> Self {
        let shared = finder.supplement(file, warnings);
        let supplement = shared.as_ref().map(|file| Arc::new(sections(file, false, finder, warnings)));
        let mut main = sections(file, false, finder, warnings);
        main.sup.clone_from(&supplement);
        let mut dwarf = Self {
            path: path.into(),
            debug_path: file.path.clone(),
            stamps: (file.stamp, file.build_id(), shared.map(|file| file.stamp)),
            finder: finder.clone(),
            warnings: warnings.clone(),
            units: boxcar::Vec::new(),
            main: Vec::new(),
            supplement: Vec::new(),
            signatures: Mutex::default(),
            package: OnceLock::new(),
            missing_split_units: Mutex::default(),
            abbreviations: Cache::default(),
            listed_code: OnceLock::new(),
            other_code: OnceLock::new(),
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
        let ((headers, is_whole), mut types) = (headers::unit_headers(sections), sections.type_units());
        if !is_whole {
            self.warn_of_damage();
        }
        let headers = headers.into_iter().chain(std::iter::from_fn(|| self.checked(types.next())?));
        let mut added = Vec::new();
        for header in headers {
            let push = || UnitId(self.units.push(Unit::new(sections.clone(), header, skeleton)) as u32);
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
        result.inspect_err(|_| self.warn_of_damage()).ok()
    }

    fn warn_of_damage(&self) {
        self.warnings.add(damaged(&self.path));
    }

    fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0 as usize]
    }

    /// The unit of the main file whose code includes `address`.
    fn unit_at(&self, address: u64) -> Option<UnitId> {
        let listed = self.listed_code.get_or_init(|| self.read_listed_code());
        let read_others = || {
            let mut ranges = Vec::new();
            for &(_, unit) in self.main.iter().filter(|(_, unit)| !listed.units.contains(unit)) {
                ranges.extend(self.root(unit).iter().flat_map(Entry::ranges).map(|range| (range, unit)));
            }
            sort_ranges(&mut ranges);
            ranges
        };
        covering(&listed.ranges, address).or_else(|| covering(self.other_code.get_or_init(read_others), address))
    }

    fn read_listed_code(&self) -> ListedCode {
        let mut code = ListedCode::default();
        let Some(&(_, first)) = self.main.first() else { return code };
        let mut headers = self.unit(first).sections.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let Ok(at) = self.main.binary_search_by_key(&header.debug_info_offset().0, |unit| unit.0) else { continue };
            let (unit, mut entries) = (self.main[at].1, header.entries());
            code.units.insert(unit);
            while let Ok(Some(entry)) = entries.next() {
                code.ranges.push((entry.range().begin..entry.range().end, unit));
            }
        }
        code.ranges.retain(|(range, _)| range.start >= self.first_code && !range.is_empty());
        sort_ranges(&mut code.ranges);
        code
    }

    /// The function, not an inlined one, whose code includes `address`.
    pub fn function_at(&self, address: u64) -> Option<Entry<'_>> {
        let unit = self.full_unit(self.unit_at(address)?);
        self.entry(EntryId { unit, offset: covering(self.functions(unit), address)? })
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

    /// Where to keep what refers to entries by their ids. Split units get their ids as they are opened, so then there
    /// is no such place. Another build of memops has another.
    ///
    /// This opens all split units.
    pub fn slot(&self, purpose: impl Hash) -> Option<Slot> {
        // Only a file with a table of addresses can have split units.
        let may_be_split =
            self.main.first().is_some_and(|unit| !self.unit(unit.1).sections.debug_addr.reader().is_empty());
        if may_be_split && in_parallel(&self.main, |&(_, unit)| self.full_unit(unit) != unit).contains(&true) {
            return None;
        }
        let reader = Stamp::new(&std::fs::metadata("/proc/self/exe").ok()?);
        let bytes = self.units.iter().map(|(_, unit)| unit.header.length_including_self()).sum();
        Slot::new(self.finder.store.as_deref(), bytes, (reader, self.stamps, purpose))
    }

    /// The rows that an earlier run kept for this purpose, or else those that `read` gives.
    pub fn kept_rows<T>(&self, purpose: &str, read: impl FnOnce() -> Vec<T>) -> Cow<'static, [T]>
    where
        T: Clone + FromBytes + IntoBytes + Immutable,
    {
        let slot = self.slot(purpose);
        if let Some(rows) = slot.as_ref().and_then(|slot| <[T]>::ref_from_bytes(slot.get()?).ok()) {
            return rows.into();
        }
        let rows = read();
        // A later run must find any damage too, in order to warn of it.
        if let Some(slot) = slot.filter(|_| self.warnings.is_empty()) {
            slot.put(rows.as_bytes());
        }
        rows.into()
    }

    /// What all the units define. The first call reads every one of them.
    pub fn catalog(&self) -> &Catalog {
        self.catalog.get_or_init(|| Catalog::load(self))
    }
}

fn damaged(path: &Path) -> String {
    format!(
        "the debug info of {} is damaged, so some types and lines are missing; rebuild or reinstall it",
        path.display()
    )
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
