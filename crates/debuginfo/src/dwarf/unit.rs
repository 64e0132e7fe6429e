//! One unit, and what its root entry says about the others.

use super::index::UnitIndex;
use super::lines::Lines;
use super::{Dwarf, Entry, EntryId, Reader, Sections, UnitId};
use crate::Language;
use gimli::{AttributeValue, Section, UnitType};
use std::sync::{Arc, OnceLock};

pub(super) struct Unit {
    pub sections: Arc<Sections>,
    pub header: gimli::UnitHeader<Reader>,
    /// The unit in the main file that stands for this split one.
    pub skeleton: Option<UnitId>,
    parsed: OnceLock<Option<Box<gimli::Unit<Reader>>>>,
    language: OnceLock<Language>,
    pub split: OnceLock<Option<UnitId>>,
    pub index: OnceLock<Box<UnitIndex>>,
    pub lines: OnceLock<Lines>,
}

impl Unit {
    pub fn new(sections: Arc<Sections>, header: gimli::UnitHeader<Reader>, skeleton: Option<UnitId>) -> Self {
        let (parsed, language, split, index, lines) = Default::default();
        Self { sections, header, skeleton, parsed, language, split, index, lines }
    }
}

impl Dwarf {
    pub(super) fn parsed(&self, id: UnitId) -> Option<&gimli::Unit<Reader>> {
        let unit = self.unit(id);
        let parse = || {
            let mut parsed = self.checked(self.parse(unit))?;
            if let Some(skeleton) = unit.skeleton.and_then(|skeleton| self.parsed(skeleton)) {
                parsed.copy_relocated_attributes(skeleton);
            }
            Some(Box::new(parsed))
        };
        unit.parsed.get_or_init(parse).as_deref()
    }

    /// Unlike gimli's own constructor, this leaves the line table alone: few units need it, and damage to it must not
    /// cost their types.
    fn parse(&self, Unit { sections, header, .. }: &Unit) -> gimli::Result<gimli::Unit<Reader>> {
        let table = (sections.debug_abbrev.reader().as_ptr().addr(), header.debug_abbrev_offset().0);
        let abbreviations = self.abbreviations.get_or(table, || sections.abbreviations(header))?;
        let (encoding, file) = (header.encoding(), sections.file_type);
        let mut unit = gimli::Unit {
            header: *header,
            abbreviations: abbreviations.clone(),
            name: None,
            comp_dir: None,
            low_pc: 0,
            str_offsets_base: gimli::DebugStrOffsetsBase::default_for_encoding_and_file(encoding, file),
            addr_base: gimli::DebugAddrBase(0),
            loclists_base: gimli::DebugLocListsBase::default_for_encoding_and_file(encoding, file),
            rnglists_base: gimli::DebugRngListsBase::default_for_encoding_and_file(encoding, file),
            line_program: None,
            dwo_id: match header.type_() {
                UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id),
                _ => None,
            },
        };
        let mut entries = header.entries_raw(&abbreviations, None)?;
        let (mut low_pc, mut comp_dir) = (None, None);
        for &spec in entries.read_abbreviation()?.ok_or(gimli::Error::MissingUnitDie)?.attributes() {
            match (spec.name(), entries.read_attribute(spec)?.value()) {
                (gimli::DW_AT_low_pc, value) => low_pc = Some(value),
                (gimli::DW_AT_comp_dir, value) => comp_dir = Some(value),
                (_, AttributeValue::DebugStrOffsetsBase(base)) => unit.str_offsets_base = base,
                (_, AttributeValue::DebugAddrBase(base)) => unit.addr_base = base,
                (_, AttributeValue::DebugLocListsBase(base)) => unit.loclists_base = base,
                (_, AttributeValue::DebugRngListsBase(base)) => unit.rnglists_base = base,
                (_, AttributeValue::DwoId(id)) => unit.dwo_id = unit.dwo_id.or(Some(id)),
                _ => {}
            }
        }
        // These two may count from the bases.
        unit.comp_dir = comp_dir.and_then(|value| sections.attr_string(&unit, value).ok());
        unit.low_pc = low_pc.and_then(|value| sections.attr_address(&unit, value).ok()?).unwrap_or(0);
        Ok(unit)
    }

    pub(super) fn root(&self, unit: UnitId) -> Option<Entry<'_>> {
        self.entry(EntryId { unit, offset: self.unit(unit).header.header_size() as u32 })
    }

    /// A partial unit states no language, and takes that of the module's last unit that does.
    pub(super) fn language(&self, unit: UnitId) -> Language {
        let stated = |unit| match self.root(unit)?.attribute(gimli::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        };
        let compiled = |&(_, unit): &_| stated(unit).filter(|&found| found != gimli::DW_LANG_Mips_Assembler);
        let read = || match stated(unit).or_else(|| self.main.iter().rev().find_map(compiled)) {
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
        };
        *self.unit(unit).language.get_or_init(read)
    }
}
