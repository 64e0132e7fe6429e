//! The debug sections of one file.

use super::{Reader, Sections, damaged};
use crate::Finder;
use crate::elf::Elf;
use crate::shared::{Warnings, in_parallel};
use gimli::SectionId::{self, *};

/// Those that tend to be largest come first.
const USED: [SectionId; 13] = [
    DebugInfo,
    DebugStr,
    DebugLocLists,
    DebugLoc,
    DebugLine,
    DebugTypes,
    DebugAbbrev,
    DebugRngLists,
    DebugRanges,
    DebugAddr,
    DebugAranges,
    DebugLineStr,
    DebugStrOffsets,
];

pub(super) fn reader(bytes: &'static [u8]) -> Reader {
    Reader::new(bytes, gimli::LittleEndian)
}

/// Reads the sections of a main file or of a split one. Those of a main file are inflated side by side.
pub(super) fn sections(file: &Elf, split: bool, finder: &Finder, warnings: &Warnings) -> Sections {
    let read = |id: &SectionId| {
        let bytes = file.debug_section(if split { id.dwo_name()? } else { id.name() }, finder.store.as_deref());
        if bytes.is_none() {
            warnings.add(damaged(&file.path));
        }
        bytes
    };
    let contents = if split { USED.iter().map(read).collect() } else { in_parallel(&USED, read) };
    let bytes = |id| contents[USED.iter().position(|&used| used == id)?];
    let Ok(sections) = Sections::load(|id| Ok::<_, std::convert::Infallible>(reader(bytes(id).unwrap_or_default())));
    sections
}
