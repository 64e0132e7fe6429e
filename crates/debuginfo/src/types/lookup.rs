//! Types by name.

use super::Types;
use super::build::{own_name, unqualified};
use crate::dwarf::{Entry, EntryId};
use crate::{Language, Shape, TypeId};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What follows the last `::` outside brackets.
fn last_part(name: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (at, byte) in name.bytes().enumerate() {
        match byte {
            b'<' | b'(' | b'[' => depth += 1,
            b'>' if name[..at].ends_with('-') => {}
            b'>' | b')' | b']' => depth -= 1,
            b':' if depth == 0 => start = at + 1,
            _ => {}
        }
    }
    &name[start..]
}

impl Types {
    fn named(&self, name: &str) -> impl Iterator<Item = Entry<'_>> {
        self.dwarf.catalog().named(last_part(name)).filter_map(|id| self.dwarf.entry(id))
    }

    /// The definition of a record that its own unit only declares. There is none if the units disagree.
    pub(super) fn definition(&self, declaration: &Entry) -> Option<EntryId> {
        self.definition_of(declaration.qualified_name()?)
    }

    pub fn definition_of(&self, name: String) -> Option<EntryId> {
        self.definitions.get_or(name.clone(), || {
            let is_it = |entry: &Entry| entry.is_record() && entry.qualified_name().as_ref() == Some(&name);
            let mut found = self.named(&name).filter(is_it);
            let first = found.next()?;
            let outline = |entry: &Entry| {
                // C++ allows one definition of a name, though compilers describe it differently.
                let members = entry.children().filter(|_| entry.language() == Language::C).map(|member| member.name());
                (entry.number(gimli::DW_AT_byte_size), members.collect::<Vec<_>>())
            };
            found.all(|other| outline(&other) == outline(&first)).then_some(first.id)
        })
    }

    pub fn find(&self, name: &str) -> Vec<TypeId> {
        let suffix = format!("::{name}");
        let mut found = Vec::new();
        for entry in self.named(name) {
            let Some(id) = self.of(entry.id).filter(|&id| matches!(self.get(id).shape, Shape::Record { .. })) else {
                continue;
            };
            let own = own_name(&entry);
            if own == name || own.ends_with(&suffix) {
                found.push((self.get(id).name != name, id));
            }
        }
        let exact = found.iter().any(|&(inexact, _)| !inexact);
        let mut found: Vec<TypeId> = found.into_iter().filter(|found| found.0 != exact).map(|found| found.1).collect();
        found.sort_by_key(|&id| (&self.get(id).name, self.get(id).size, self.stored(id).layout));
        found.dedup_by_key(|id| self.stored(*id).layout);
        found
    }

    /// Each typedef of a record, with the record's own entry.
    fn record_typedefs(&self) -> impl Iterator<Item = (Entry<'_>, Entry<'_>)> {
        let entries = self.dwarf.catalog().typedefs().filter_map(|id| self.dwarf.entry(id));
        entries.filter_map(|entry| Some((entry.clone(), unqualified(entry).filter(Entry::is_record)?)))
    }

    pub fn names(&self) -> Vec<String> {
        let records = self.dwarf.catalog().records().filter_map(|id| self.dwarf.entry(id));
        let entries = records.chain(self.record_typedefs().map(|(typedef, _)| typedef));
        sorted(entries.filter_map(|entry| entry.qualified_name()).collect())
    }

    pub fn aliases(&self, id: TypeId) -> Vec<String> {
        let ty = self.get(id);
        if ty.language == Language::Rust || !matches!(ty.shape, Shape::Record { .. }) {
            return Vec::new();
        }
        let same = |&typedef: &EntryId| {
            self.of_copy(typedef).is_some_and(|of| self.stored(of).layout == self.stored(id).layout)
        };
        let Some(key) = self.entry(id).map(|record| likeness(&record)) else { return Vec::new() };
        let from_key = &self.typedefs()[self.typedefs().partition_point(|typedef| typedef.likeness < key)..];
        let alike = from_key.iter().take_while(|typedef| typedef.likeness == key).map(|typedef| typedef.entry);
        sorted(alike.filter(same).filter_map(|typedef| self.dwarf.entry(typedef)?.qualified_name()).collect())
    }

    /// Every typedef of a record, in order. Making the list opens nearly every unit, so it is kept for later runs.
    pub fn typedefs(&self) -> &[Typedef] {
        let read = || {
            let describe =
                |(typedef, record): (Entry, Entry)| Typedef { likeness: likeness(&record), entry: typedef.id };
            let mut all: Vec<_> = self.record_typedefs().map(describe).collect();
            all.sort_unstable();
            all
        };
        self.typedefs.get_or_init(|| self.dwarf.kept_rows("typedefs", read))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Typedef {
    likeness: u64,
    entry: EntryId,
}

/// Equal for all entries of one record. Unlike its qualified name, this takes no pass over its unit.
fn likeness(record: &Entry) -> u64 {
    FxBuildHasher.hash_one(record.name().ok_or_else(|| record.number(gimli::DW_AT_decl_line)))
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names.dedup();
    names
}
