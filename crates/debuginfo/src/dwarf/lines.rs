//! A unit's line table.

use super::sections::reader;
use super::{Dwarf, UnitId};
use crate::finder::as_path;
use std::path::PathBuf;

#[derive(Default)]
pub(super) struct Lines {
    /// By the number that rows and `DW_AT_call_file` use.
    files: Vec<Option<String>>,
    /// In address order. A row lasts until the next one.
    rows: Vec<Row>,
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    /// `GAP` after the end of a sequence.
    file: u32,
    line: u32,
}

const GAP: u32 = u32::MAX;

impl Lines {
    pub fn read(dwarf: &Dwarf, id: UnitId) -> Option<Self> {
        let (sections, unit) = (&dwarf.unit(id).sections, dwarf.parsed(id)?);
        let gimli::AttributeValue::DebugLineRef(offset) = dwarf.root(id)?.attribute(gimli::DW_AT_stmt_list)? else {
            return None;
        };
        let name = dwarf.root(id)?.bytes(gimli::DW_AT_name).map(reader);
        let mut program =
            dwarf.checked(sections.debug_line.program(offset, unit.header.address_size(), unit.comp_dir, name))?.rows();
        let (mut rows, mut sequence) = (Vec::new(), Vec::<Row>::new());
        while let Some((_, row)) = dwarf.checked(program.next_row()).flatten() {
            sequence.pop_if(|last| last.address == row.address());
            let file = if row.end_sequence() { GAP } else { row.file_index() as u32 };
            sequence.push(Row { address: row.address(), file, line: row.line().map_or(0, |line| line.get() as u32) });
            if row.end_sequence() {
                sequence.dedup_by_key(|row| (row.file, row.line));
                if sequence[0].address >= dwarf.first_code {
                    rows.extend_from_slice(&sequence);
                }
                sequence.clear();
            }
        }
        rows.sort_by_key(|row| (row.address, row.file != GAP));
        rows.shrink_to_fit();
        let header = program.header();
        let path = |number| {
            let file = header.file(number)?;
            let mut path = PathBuf::from(as_path(unit.comp_dir.map_or(&[], |dir| dir.slice())));
            // Folder 0 is the one that the compiler ran in.
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            for part in folder.into_iter().chain([file.path_name()]) {
                path.push(as_path(sections.attr_string(unit, part).ok()?.slice()));
            }
            Some(path.components().collect::<PathBuf>().to_string_lossy().into_owned())
        };
        Some(Self { files: (0..=header.file_names().len() as u64).map(path).collect(), rows })
    }

    /// The file's number and the line, which is 0 for code that belongs to none.
    pub fn at(&self, address: u64) -> Option<(u32, u32)> {
        let row = self.rows[..self.rows.partition_point(|row| row.address <= address)].last()?;
        (row.file != GAP).then_some((row.file, row.line))
    }

    pub fn file(&self, number: u32) -> Option<&str> {
        self.files.get(number as usize)?.as_deref()
    }
}
