//! What one pass over a unit finds: its functions, static variables, type names and scopes.

use super::{Dwarf, Entry, UnitId, location, sort_ranges};
use crate::Language;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

/// Entries go by their offsets in the unit.
#[derive(Default)]
pub(super) struct UnitIndex {
    pub language: Language,
    pub functions: Vec<(Range<u64>, u32)>,
    pub statics: Vec<(u64, u32)>,
    pub thread_locals: Vec<(u64, u32)>,
    /// The records that the unit defines, and its typedefs outside classes and functions.
    pub names: Vec<Named>,
    /// Each entry that a namespace or a type declares, with that scope.
    parents: Vec<(u32, u32)>,
    /// Each anonymous type that a typedef names, with that typedef.
    typedefs: Vec<(u32, u32)>,
}

pub(super) struct Named {
    /// The [`name_hash`] of the unqualified name.
    pub name: u32,
    pub offset: u32,
    /// Equal for the copies of one definition in different units.
    pub definition: u64,
}

pub(super) fn name_hash(name: &[u8]) -> u32 {
    FxBuildHasher.hash_one(name) as u32
}

#[derive(Clone, Copy, Default)]
struct Scope {
    /// Set for a namespace or a type.
    offset: Option<u32>,
    /// Stands for the qualified name.
    path: u64,
    /// Inside a class or a function.
    local: bool,
}

impl UnitIndex {
    pub fn read(dwarf: &Dwarf, unit: UnitId) -> Self {
        let mut index = Self { language: dwarf.language(unit), ..Self::default() };
        let Some(root) = dwarf.root(unit) else { return index };
        let mut scopes = vec![Scope::default()];
        let mut anonymous = Vec::new();
        let mut entries = root.descendants();
        while let Some((depth, entry)) = entries.advance() {
            scopes.truncate(depth);
            let outer = scopes.last().copied().unwrap_or_default();
            scopes.push(index.add(entry, outer, &mut anonymous));
        }
        index.typedefs.retain(|(target, _)| anonymous.binary_search(target).is_ok());
        index.typedefs.sort_unstable();
        index.typedefs.shrink_to_fit();
        index.parents.shrink_to_fit();
        index.names.shrink_to_fit();
        sort_ranges(&mut index.functions);
        index
    }

    /// Returns the scope of the entry's children.
    fn add(&mut self, entry: &Entry, outer: Scope, anonymous: &mut Vec<u32>) -> Scope {
        let offset = entry.id.offset;
        let mut inner = Scope { offset: None, path: outer.path, local: true };
        match entry.tag() {
            gimli::DW_TAG_namespace => {
                let path = FxBuildHasher.hash_one((outer.path, entry.bytes(gimli::DW_AT_name)));
                inner = Scope { offset: Some(offset), path, local: false };
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                inner.offset = Some(offset);
                match entry.holder(gimli::DW_AT_name).and_then(|named| named.bytes(gimli::DW_AT_name)) {
                    Some(name) => inner.path = self.add_name(entry, name, outer),
                    None => anonymous.push(offset),
                }
            }
            gimli::DW_TAG_enumeration_type => {
                inner.offset = Some(offset);
                anonymous.extend((!entry.has(gimli::DW_AT_name)).then_some(offset));
            }
            gimli::DW_TAG_typedef => {
                let target = entry.reference_id(gimli::DW_AT_type).filter(|target| target.unit == entry.id.unit);
                self.typedefs.extend(target.map(|target| (target.offset, offset)));
                if !outer.local
                    && let Some(name) = entry.bytes(gimli::DW_AT_name)
                {
                    self.add_name(entry, name, outer);
                }
            }
            gimli::DW_TAG_subprogram => self.functions.extend(entry.ranges().into_iter().map(|range| (range, offset))),
            gimli::DW_TAG_variable => match location::fixed(entry) {
                Some(location::Fixed::Static(address)) => self.statics.push((address, offset)),
                Some(location::Fixed::ThreadLocal(address)) => self.thread_locals.push((address, offset)),
                None => {}
            },
            // Before DWARF 5, a static member is declared as a member.
            gimli::DW_TAG_member if outer.offset.is_some() && entry.has(gimli::DW_AT_declaration) => {}
            _ => return inner,
        }
        self.parents.extend(outer.offset.map(|parent| (offset, parent)));
        inner
    }

    /// Returns what stands for the qualified name.
    fn add_name(&mut self, entry: &Entry, name: &[u8], outer: Scope) -> u64 {
        // The scope of a definition that completes a declaration is not known here, so it counts as unique.
        let elsewhere = entry.has(gimli::DW_AT_specification).then_some(entry.id);
        let path = FxBuildHasher.hash_one((outer.path, name, elsewhere));
        if !entry.has(gimli::DW_AT_declaration) && !entry.has(gimli::DW_AT_signature) {
            let (size, line) = (entry.number(gimli::DW_AT_byte_size), entry.number(gimli::DW_AT_decl_line));
            let definition = FxBuildHasher.hash_one((path, size, line));
            self.names.push(Named { name: name_hash(name), offset: entry.id.offset, definition });
        }
        path
    }

    pub fn parent(&self, offset: u32) -> Option<u32> {
        first_with_key(&self.parents, offset)
    }

    pub fn typedef_of(&self, offset: u32) -> Option<u32> {
        first_with_key(&self.typedefs, offset)
    }
}

fn first_with_key(pairs: &[(u32, u32)], key: u32) -> Option<u32> {
    pairs.get(pairs.partition_point(|pair| pair.0 < key)).filter(|pair| pair.0 == key).map(|pair| pair.1)
}
