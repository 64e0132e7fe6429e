//! The static variables and type names of all units together.

use super::abbreviations::{Abbreviations, Key};
use super::entry::is_record;
use super::location::Fixed;
use super::scan::Sighting;
use super::{Dwarf, EntryId, UnitId};
use crate::shared::in_parallel;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Each thread takes this share of the units at a time.
const PARTS: usize = 16;

/// Sorted rows.
pub(crate) struct Catalog(Cow<'static, [Row]>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Row {
    table: u64,
    pub key: u64,
    pub entry: EntryId,
}

#[derive(Clone, Copy)]
enum Table {
    /// By address.
    Statics,
    /// By offset in the module's block.
    ThreadLocals,
    /// One copy of each, by the hash of its own name.
    Records,
    /// The same, for those outside classes and functions.
    Typedefs,
}

impl Table {
    fn row(self, key: u64, entry: EntryId) -> Row {
        Row { table: self as u64, key, entry }
    }
}

/// A namespace or a record.
struct Scope {
    offset: u32,
    depth: usize,
    /// Stands for the qualified name.
    path: u64,
    is_namespace: bool,
}

/// The catalog of some units.
#[derive(Default)]
struct Part {
    variables: Vec<Row>,
    /// Each with what is equal for the copies of one definition in different units.
    names: Vec<(u64, Row)>,
    definitions: FxHashSet<u64>,
    /// Those that may still be open.
    scopes: Vec<Scope>,
}

impl Part {
    fn read(dwarf: &Dwarf, units: &[UnitId]) -> Self {
        let (mut part, mut table) = (Self::default(), Abbreviations::default());
        for &unit in units {
            dwarf.scan(unit, &mut table, |found| part.add(found));
            part.scopes.clear();
        }
        part
    }

    fn add(&mut self, found: &Sighting) {
        while self.scopes.pop_if(|scope| scope.depth >= found.depth).is_some() {}
        let is_namespace = found.tag == gimli::DW_TAG_namespace;
        let in_namespace = |scope: &Scope| scope.is_namespace && scope.offset == found.parent;
        match found.tag {
            gimli::DW_TAG_variable => match found.fixed() {
                Some(Fixed::Static(address)) => self.variables.push(Table::Statics.row(address, found.id)),
                Some(Fixed::ThreadLocal(offset)) => self.variables.push(Table::ThreadLocals.row(offset, found.id)),
                None => {}
            },
            gimli::DW_TAG_typedef if found.depth == 1 || self.scopes.last().is_some_and(in_namespace) => {
                self.add_name(found);
            }
            tag if is_namespace || is_record(tag) => {
                let path = self.add_name(found);
                self.scopes.push(Scope { offset: found.id.offset, depth: found.depth, path, is_namespace });
            }
            _ => {}
        }
    }

    /// Returns what stands for the qualified name.
    fn add_name(&mut self, found: &Sighting) -> u64 {
        let outer = self.scopes.last().map_or(0, |scope| scope.path);
        let Some(name) = found.name().map(name_hash) else { return outer };
        // The scope of a definition that completes a declaration is not known here, so it counts as unique.
        let path = FxBuildHasher.hash_one((outer, name, found.has(Key::Specification).then_some(found.id)));
        if found.tag != gimli::DW_TAG_namespace && !found.has(Key::Declaration) && !found.has(Key::Signature) {
            let definition = FxBuildHasher.hash_one((path, found.number(Key::Size), found.number(Key::Line)));
            if self.definitions.insert(definition) {
                let table = if is_record(found.tag) { Table::Records } else { Table::Typedefs };
                self.names.push((definition, table.row(name, found.id)));
            }
        }
        path
    }
}

fn name_hash(name: &[u8]) -> u64 {
    FxBuildHasher.hash_one(name)
}

impl Catalog {
    pub(super) fn load(dwarf: &Dwarf) -> Self {
        Self(dwarf.kept_rows("catalog", || Self::read(dwarf)))
    }

    fn read(dwarf: &Dwarf) -> Vec<Row> {
        let units: Vec<_> = dwarf.units.iter().map(|(at, _)| UnitId(at as u32)).collect();
        let parts: Vec<_> = units.chunks(units.len().div_ceil(PARTS).max(1)).collect();
        let (mut rows, mut seen) = (Vec::new(), FxHashSet::default());
        for part in in_parallel(&parts, |units| Part::read(dwarf, units)) {
            rows.extend(part.variables);
            rows.extend(part.names.into_iter().filter(|named| seen.insert(named.0)).map(|named| named.1));
        }
        rows.sort_unstable();
        rows
    }

    fn rows(&self, table: Table, keys: RangeInclusive<u64>) -> &[Row] {
        let rows = &self.0[self.0.partition_point(|row| (row.table, row.key) < (table as u64, *keys.start()))..];
        &rows[..rows.partition_point(|row| (row.table, row.key) <= (table as u64, *keys.end()))]
    }

    /// The variables that start last at or before `address`, each with its address for a key.
    pub fn variables_before(&self, address: u64, thread_local: bool) -> &[Row] {
        let table = if thread_local { Table::ThreadLocals } else { Table::Statics } as u64;
        let before = &self.0[..self.0.partition_point(|row| (row.table, row.key) <= (table, address))];
        let start = before.last().map_or(0, |last| last.key);
        let count = before.iter().rev().take_while(|row| (row.table, row.key) == (table, start)).count();
        &before[before.len() - count..]
    }

    /// Where the first static variable after `address` starts.
    pub fn next_variable(&self, address: u64) -> Option<u64> {
        self.rows(Table::Statics, address.checked_add(1)?..=u64::MAX).first().map(|row| row.key)
    }

    /// The records and typedefs that may have this unqualified name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = EntryId> {
        let hash = name_hash(name.as_bytes());
        self.entries(Table::Records, hash..=hash).chain(self.entries(Table::Typedefs, hash..=hash))
    }

    pub fn records(&self) -> impl Iterator<Item = EntryId> {
        self.entries(Table::Records, 0..=u64::MAX)
    }

    pub fn typedefs(&self) -> impl Iterator<Item = EntryId> {
        self.entries(Table::Typedefs, 0..=u64::MAX)
    }

    fn entries(&self, table: Table, keys: RangeInclusive<u64>) -> impl Iterator<Item = EntryId> {
        self.rows(table, keys).iter().map(|row| row.entry)
    }
}
