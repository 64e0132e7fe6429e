//! The functions and scopes of one unit. Entries go by their offsets in it.

use super::abbreviations::{Abbreviations, Key};
use super::entry::is_record;
use super::{Dwarf, Entry, EntryId, UnitId, sort_ranges};
use std::ops::Range;
use std::sync::OnceLock;

#[derive(Default)]
pub(super) struct UnitIndex {
    /// Each entry that a namespace or a type declares, with that scope.
    parents: Vec<(u32, u32)>,
    /// The functions that have code, and their addresses.
    functions: Vec<u32>,
    code: OnceLock<Vec<(Range<u64>, u32)>>,
    /// Every typedef, and the first for each type that one names.
    typedefs: Vec<u32>,
    targets: OnceLock<Vec<(u32, u32)>>,
}

impl UnitIndex {
    pub fn read(dwarf: &Dwarf, unit: UnitId) -> Self {
        let mut index = Self::default();
        // The namespaces and types that may still be open, with their depths.
        let mut scopes: Vec<(usize, u32)> = Vec::new();
        dwarf.scan(unit, &mut Abbreviations::default(), |found| {
            let offset = found.id.offset;
            while scopes.pop_if(|scope| scope.0 >= found.depth).is_some() {}
            if let Some(&(_, parent)) = scopes.last().filter(|scope| scope.1 == found.parent) {
                index.parents.push((offset, parent));
            }
            match found.tag {
                gimli::DW_TAG_subprogram if found.has(Key::Code) => index.functions.push(offset),
                gimli::DW_TAG_typedef => index.typedefs.push(offset),
                gimli::DW_TAG_namespace | gimli::DW_TAG_enumeration_type => scopes.push((found.depth, offset)),
                tag if is_record(tag) => scopes.push((found.depth, offset)),
                _ => {}
            }
        });
        index.parents.shrink_to_fit();
        index
    }

    pub fn parent(&self, offset: u32) -> Option<u32> {
        first_with_key(&self.parents, offset)
    }
}

impl Dwarf {
    pub(super) fn index(&self, unit: UnitId) -> &UnitIndex {
        self.unit(unit).index.get_or_init(|| Box::new(UnitIndex::read(self, unit)))
    }

    /// The unit's functions by their addresses.
    pub(super) fn functions(&self, unit: UnitId) -> &[(Range<u64>, u32)] {
        let index = self.index(unit);
        index.code.get_or_init(|| {
            let mut code = Vec::new();
            for function in self.entries(unit, &index.functions) {
                code.extend(function.ranges().into_iter().map(|range| (range, function.id.offset)));
            }
            sort_ranges(&mut code);
            code
        })
    }

    /// The first typedef of a type in its own unit.
    pub(super) fn typedef_of(&self, EntryId { unit, offset }: EntryId) -> Option<Entry<'_>> {
        let index = self.index(unit);
        let targets = index.targets.get_or_init(|| {
            let with_target = |typedef: Entry| {
                let target = typedef.reference_id(gimli::DW_AT_type).filter(|target| target.unit == unit)?;
                Some((target.offset, typedef.id.offset))
            };
            let mut targets: Vec<_> = self.entries(unit, &index.typedefs).filter_map(with_target).collect();
            targets.sort_unstable();
            targets
        });
        self.entry(EntryId { unit, offset: first_with_key(targets, offset)? })
    }

    fn entries(&self, unit: UnitId, offsets: &[u32]) -> impl Iterator<Item = Entry<'_>> {
        offsets.iter().filter_map(move |&offset| self.entry(EntryId { unit, offset }))
    }
}

fn first_with_key(pairs: &[(u32, u32)], key: u32) -> Option<u32> {
    pairs.get(pairs.partition_point(|pair| pair.0 < key)).filter(|pair| pair.0 == key).map(|pair| pair.1)
}
