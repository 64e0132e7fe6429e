//! One debugging information entry, whose attributes are decoded only when asked for.

use super::{Dwarf, EntryId, Reader, Sections, UnitId};
use crate::Language;
use gimli::{AttributeValue, DwAt, DwTag, EntriesRaw, UnitOffset};
use std::ops::Range;
use std::sync::PoisonError;

/// The longest chain of references or scopes that is followed. Only damaged entries, which may loop, have longer ones.
pub(super) const MAX_CHAIN: usize = 64;

#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub id: EntryId,
    pub(super) dwarf: &'a Dwarf,
    pub(super) unit: &'a gimli::Unit<Reader>,
    abbreviation: &'a gimli::Abbreviation,
    /// Stands at the first attribute.
    attributes: EntriesRaw<'a, 'a, Reader>,
}

pub(super) fn is_record(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
}

impl Dwarf {
    pub fn entry(&self, id: EntryId) -> Option<Entry<'_>> {
        let unit = self.parsed(id.unit)?;
        let mut attributes = self.checked(unit.entries_raw(Some(UnitOffset(id.offset as usize))))?;
        let abbreviation = self.checked(attributes.read_abbreviation())??;
        Some(Entry { id, dwarf: self, unit, abbreviation, attributes })
    }
}

impl<'a> Entry<'a> {
    pub fn tag(&self) -> DwTag {
        self.abbreviation.tag()
    }

    pub fn is_record(&self) -> bool {
        is_record(self.tag())
    }

    pub fn language(&self) -> Language {
        self.dwarf.language(self.id.unit)
    }

    pub fn encoding(&self) -> gimli::Encoding {
        self.unit.encoding()
    }

    pub(super) fn sections(&self) -> &'a Sections {
        &self.dwarf.unit(self.id.unit).sections
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.abbreviation.attributes().iter().any(|spec| spec.name() == name)
    }

    pub fn attribute(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        let specs = self.abbreviation.attributes();
        let at = specs.iter().position(|spec| spec.name() == name)?;
        let mut attributes = self.attributes.clone();
        attributes.skip_attributes(&specs[..at]).ok()?;
        Some(attributes.read_attribute(specs[at]).ok()?.value())
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value()
    }

    pub fn flag(&self, name: DwAt) -> bool {
        matches!(self.attribute(name), Some(AttributeValue::Flag(true)))
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        self.sections().attr_address(self.unit, self.attribute(name)?).ok()?
    }

    pub(super) fn bytes(&self, name: DwAt) -> Option<&'static [u8]> {
        Some(self.sections().attr_string(self.unit, self.attribute(name)?).ok()?.slice())
    }

    pub fn text(&self, name: DwAt) -> Option<&'static str> {
        str::from_utf8(self.bytes(name)?).ok()
    }

    pub fn name(&self) -> Option<&'static str> {
        self.holder(gimli::DW_AT_name)?.text(gimli::DW_AT_name)
    }

    pub fn linkage_name(&self) -> Option<&'static str> {
        [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name]
            .into_iter()
            .find_map(|name| self.holder(name)?.text(name))
    }

    pub fn reference_id(&self, name: DwAt) -> Option<EntryId> {
        let dwarf = self.dwarf;
        let within = |units: &[(usize, UnitId)], offset: usize| {
            let &(start, unit) = units[..units.partition_point(|unit| unit.0 <= offset)].last()?;
            Some(EntryId { unit, offset: u32::try_from(offset - start).ok()? })
        };
        match self.attribute(name)? {
            AttributeValue::UnitRef(offset) => Some(EntryId { unit: self.id.unit, offset: offset.0.try_into().ok()? }),
            AttributeValue::DebugInfoRef(offset) => match offset.to_unit_offset(&self.unit.header) {
                Some(offset) => Some(EntryId { unit: self.id.unit, offset: offset.0.try_into().ok()? }),
                None if self.sections().file_type == gimli::DwarfFileType::Dwo => None,
                None if dwarf.supplement.binary_search_by_key(&self.id.unit, |unit| unit.1).is_ok() => {
                    within(&dwarf.supplement, offset.0)
                }
                None => within(&dwarf.main, offset.0),
            },
            AttributeValue::DebugInfoRefSup(offset) => within(&dwarf.supplement, offset.0),
            AttributeValue::DebugTypesRef(signature) => {
                dwarf.signatures.lock().unwrap_or_else(PoisonError::into_inner).get(&signature.0).copied()
            }
            _ => None,
        }
    }

    pub fn reference(&self, name: DwAt) -> Option<Self> {
        self.dwarf.entry(self.reference_id(name)?)
    }

    /// The entry that this one completes, is an instance of, or stands in for.
    pub fn origin(&self) -> Option<Self> {
        [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_signature]
            .into_iter()
            .find_map(|name| self.reference(name))
    }

    /// This entry and its origins, nearest first.
    fn lineage(&self) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(Some(self.clone()), Self::origin).take(MAX_CHAIN)
    }

    /// This entry, or the nearest of its origins that has the attribute.
    pub fn holder(&self, name: DwAt) -> Option<Self> {
        let mut entry = self.clone();
        for _ in 0..MAX_CHAIN {
            if entry.has(name) {
                return Some(entry);
            }
            entry = entry.origin()?;
        }
        None
    }

    pub fn type_id(&self) -> Option<EntryId> {
        self.holder(gimli::DW_AT_type)?.reference_id(gimli::DW_AT_type)
    }

    pub fn ty(&self) -> Option<Self> {
        self.dwarf.entry(self.type_id()?)
    }

    /// The namespace or type that declares this entry. A function around it does not count.
    fn scope(&self) -> Option<Self> {
        self.lineage().find_map(|entry| {
            let offset = self.dwarf.index(entry.id.unit).parent(entry.id.offset)?;
            self.dwarf.entry(EntryId { unit: entry.id.unit, offset })
        })
    }

    /// The first typedef in the unit that names this anonymous type.
    pub fn naming_typedef(&self) -> Option<Self> {
        self.dwarf.typedef_of(self.id).filter(|_| !self.has(gimli::DW_AT_name))
    }

    pub fn qualified_name(&self) -> Option<String> {
        // Finding the scope takes a pass over the unit, and in C these have none.
        if self.language() == Language::C && matches!(self.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_typedef) {
            return self.name().map(str::to_owned);
        }
        let mut parts = vec![self.name()?];
        for scope in std::iter::successors(self.scope(), Self::scope).take(MAX_CHAIN) {
            let anonymous = || match scope.tag() {
                gimli::DW_TAG_namespace => Some("(anonymous namespace)"),
                _ => scope.naming_typedef()?.name(),
            };
            parts.extend(scope.name().or_else(anonymous));
        }
        parts.reverse();
        Some(parts.join("::"))
    }

    /// The addresses of the entry's code, as the entry orders them.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        if let Some(list) = self.attribute(gimli::DW_AT_ranges) {
            if let Ok(Some(mut list)) = self.sections().attr_ranges(self.unit, list) {
                while let Ok(Some(range)) = list.next() {
                    ranges.push(range.begin..range.end);
                }
            }
        } else if let Some(low) = self.address(gimli::DW_AT_low_pc) {
            let high =
                self.address(gimli::DW_AT_high_pc).or_else(|| low.checked_add(self.number(gimli::DW_AT_high_pc)?));
            ranges.extend(high.map(|high| low..high));
        }
        ranges.retain(|range| range.start >= self.dwarf.first_code && !range.is_empty());
        ranges
    }

    /// Every entry below this one, in order, with its depth. A child has depth 1.
    pub fn descendants(&self) -> Descendants<'a> {
        Descendants { last: self.clone(), top: self.attributes.next_depth(), done: !self.abbreviation.has_children() }
    }

    pub fn children(&self) -> impl Iterator<Item = Self> + use<'a> {
        self.descendants().filter(|(depth, _)| *depth == 1).map(|(_, entry)| entry)
    }
}

pub(crate) struct Descendants<'a> {
    last: Entry<'a>,
    /// The reader's depth at a child.
    top: isize,
    done: bool,
}

impl<'a> Descendants<'a> {
    fn step(&mut self) -> gimli::Result<Option<usize>> {
        let entry = &mut self.last;
        entry.attributes.skip_attributes(entry.abbreviation.attributes())?;
        while !entry.attributes.is_empty() && entry.attributes.next_depth() >= self.top {
            let depth = entry.attributes.next_depth() - self.top + 1;
            entry.id.offset = entry.attributes.next_offset().0 as u32;
            if let Some(abbreviation) = entry.attributes.read_abbreviation()? {
                entry.abbreviation = abbreviation;
                return Ok(Some(depth as usize));
            }
        }
        Ok(None)
    }

    /// As `next`, without the copy.
    pub fn advance(&mut self) -> Option<(usize, &Entry<'a>)> {
        if self.done {
            return None;
        }
        let step = self.step();
        let depth = self.last.dwarf.checked(step).flatten();
        self.done = depth.is_none();
        Some((depth?, &self.last))
    }
}

impl<'a> Iterator for Descendants<'a> {
    type Item = (usize, Entry<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().map(|(depth, entry)| (depth, entry.clone()))
    }
}
