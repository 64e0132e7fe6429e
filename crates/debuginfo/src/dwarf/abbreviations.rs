//! A table of abbreviations, compiled into the steps that get past an entry and pick up a few of its attributes.

use gimli::{DwAt, DwForm, DwTag, Encoding};
use std::ops::Range;

/// The attributes that a scan reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Key {
    Name,
    Size,
    Line,
    Location,
    /// How many keys have values. Of those below, only their presence is known.
    Values,
    Declaration,
    Specification,
    Signature,
    Origin,
    Code,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Keys(u16);

impl Keys {
    pub fn has(self, key: Key) -> bool {
        self.0 & 1 << key as u16 != 0
    }
}

/// Skips some bytes, then reads one attribute.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub skip: u32,
    pub form: DwForm,
    /// `Key::Values` when the value is not wanted.
    pub key: Key,
    /// The value of `DW_FORM_implicit_const`.
    pub constant: u64,
}

pub(super) struct Abbreviation {
    code: u64,
    pub tag: DwTag,
    pub has_children: bool,
    /// Whether a scan reports such entries.
    pub is_wanted: bool,
    pub keys: Keys,
    steps: Range<usize>,
    /// The bytes after the last step.
    pub rest: u32,
}

#[derive(Default)]
pub(super) struct Abbreviations {
    /// The address of the table's bytes, and the encoding that its sizes hold for.
    source: Option<(usize, Encoding)>,
    /// In the order of their codes.
    list: Vec<Abbreviation>,
    steps: Vec<Step>,
}

impl Abbreviations {
    /// Takes on the table at the start of `bytes`, up to any damage. Units that follow each other often share one.
    pub fn load(&mut self, mut bytes: &[u8], encoding: Encoding) {
        let source = Some((bytes.as_ptr().addr(), encoding));
        if std::mem::replace(&mut self.source, source) == source {
            return;
        }
        self.list.clear();
        self.steps.clear();
        while let Some(abbreviation) = self.compile(&mut bytes, encoding) {
            self.list.push(abbreviation);
        }
        self.list.sort_unstable_by_key(|abbreviation| abbreviation.code);
    }

    fn compile(&mut self, bytes: &mut &[u8], encoding: Encoding) -> Option<Abbreviation> {
        let code = leb128(bytes).filter(|&code| code != 0)?;
        let (tag, has_children) = (DwTag(leb128(bytes)? as u16), leb128(bytes)? != 0);
        let has_values = is_named_type(tag) || matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_variable);
        let (first, mut keys, mut skip) = (self.steps.len(), Keys::default(), 0u32);
        loop {
            let (name, form) = (DwAt(leb128(bytes)? as u16), DwForm(leb128(bytes)? as u16));
            if name == gimli::DW_AT_null {
                break;
            }
            let constant = if form == gimli::DW_FORM_implicit_const { leb128(bytes)? } else { 0 };
            let key = key(name);
            keys.0 |= 1 << key as u16;
            let is_read = has_values
                && (key as u8) < Key::Values as u8
                && (key == Key::Location) == (tag == gimli::DW_TAG_variable);
            match fixed_size(form, encoding) {
                Some(size) if !is_read => skip = skip.saturating_add(size.into()),
                _ => {
                    let key = if is_read { key } else { Key::Values };
                    self.steps.push(Step { skip: std::mem::take(&mut skip), form, key, constant });
                }
            }
        }
        // Before DWARF 5, a static member is declared as a member.
        let is_wanted = has_values
            || matches!(tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_enumeration_type)
            || tag == gimli::DW_TAG_member && keys.has(Key::Declaration);
        Some(Abbreviation { code, tag, has_children, is_wanted, keys, steps: first..self.steps.len(), rest: skip })
    }

    #[inline(always)]
    pub fn get(&self, code: u64) -> Option<(&Abbreviation, &[Step])> {
        // Compilers number them from 1.
        let found = match self.list.get(code.wrapping_sub(1) as usize) {
            Some(found) if found.code == code => found,
            _ => &self.list[self.list.binary_search_by_key(&code, |abbreviation| abbreviation.code).ok()?],
        };
        Some((found, &self.steps[found.steps.start..found.steps.end]))
    }
}

fn is_named_type(tag: DwTag) -> bool {
    super::entry::is_record(tag) || tag == gimli::DW_TAG_typedef
}

#[inline(always)]
fn key(name: DwAt) -> Key {
    match name {
        gimli::DW_AT_name => Key::Name,
        gimli::DW_AT_byte_size => Key::Size,
        gimli::DW_AT_decl_line => Key::Line,
        gimli::DW_AT_location => Key::Location,
        gimli::DW_AT_declaration => Key::Declaration,
        gimli::DW_AT_specification => Key::Specification,
        gimli::DW_AT_signature => Key::Signature,
        gimli::DW_AT_abstract_origin => Key::Origin,
        gimli::DW_AT_low_pc | gimli::DW_AT_ranges => Key::Code,
        _ => Key::Values,
    }
}

#[inline(always)]
pub(super) fn fixed_size(form: DwForm, encoding: Encoding) -> Option<u8> {
    use gimli::constants::*;
    #[expect(non_upper_case_globals, reason = "the names are those of the specification")]
    Some(match form {
        DW_FORM_implicit_const | DW_FORM_flag_present => 0,
        DW_FORM_data1 | DW_FORM_flag | DW_FORM_ref1 | DW_FORM_strx1 | DW_FORM_addrx1 => 1,
        DW_FORM_data2 | DW_FORM_ref2 | DW_FORM_strx2 | DW_FORM_addrx2 => 2,
        DW_FORM_strx3 | DW_FORM_addrx3 => 3,
        DW_FORM_data4 | DW_FORM_ref4 | DW_FORM_ref_sup4 | DW_FORM_strx4 | DW_FORM_addrx4 => 4,
        DW_FORM_data8 | DW_FORM_ref8 | DW_FORM_ref_sup8 | DW_FORM_ref_sig8 => 8,
        DW_FORM_data16 => 16,
        DW_FORM_addr => encoding.address_size,
        DW_FORM_ref_addr if encoding.version == 2 => encoding.address_size,
        DW_FORM_ref_addr | DW_FORM_sec_offset | DW_FORM_strp | DW_FORM_line_strp | DW_FORM_strp_sup
        | DW_FORM_GNU_ref_alt | DW_FORM_GNU_strp_alt => encoding.format.word_size(),
        _ => return None,
    })
}

/// Reads an unsigned number, or gets past a signed one.
#[inline(always)]
pub(super) fn leb128(bytes: &mut &[u8]) -> Option<u64> {
    let (mut value, mut shift) = (0, 0u32);
    while let [byte, rest @ ..] = *bytes {
        *bytes = rest;
        value |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if *byte < 0x80 {
            return Some(value);
        }
        shift = shift.wrapping_add(7);
    }
    None
}
