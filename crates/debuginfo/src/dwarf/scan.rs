//! A quick pass over a unit, which stops only at scopes, types, functions and variables.
//!
//! Finding a variable by its address or a type by its name takes a pass over every unit of a module. Most entries are
//! of no interest to it, so this reader skips each with a few additions, and keeps nothing of a unit afterwards.

use super::abbreviations::{Abbreviations, Key, Keys, Step, fixed_size, leb128};
use super::location::{self, Fixed};
use super::{Dwarf, EntryId, UnitId};
use gimli::{DwTag, Encoding, Section, UnitOffset};

#[derive(Clone, Copy)]
enum Value {
    Number(u64),
    Bytes(&'static [u8]),
    /// An offset in `.debug_str`.
    String(u64),
    SupplementString(u64),
    /// Left to the full reader.
    Other,
}

/// An entry at which a scan stopped.
pub(super) struct Sighting<'a> {
    dwarf: &'a Dwarf,
    pub id: EntryId,
    /// A child of the unit's root has depth 1.
    pub depth: usize,
    /// The offset of the entry that holds this one.
    pub parent: u32,
    pub tag: DwTag,
    keys: Keys,
    /// Valid for the keys that the entry has.
    values: [Value; Key::Values as usize + 1],
}

impl Sighting<'_> {
    pub fn has(&self, key: Key) -> bool {
        self.keys.has(key)
    }

    fn value(&self, key: Key) -> Option<Value> {
        self.has(key).then_some(self.values[key as usize])
    }

    pub fn number(&self, key: Key) -> Option<u64> {
        if let Value::Number(number) = self.value(key)? { Some(number) } else { None }
    }

    /// The name of a namespace, a record or a typedef, or that of its origin.
    pub fn name(&self) -> Option<&'static [u8]> {
        let sections = &self.dwarf.unit(self.id.unit).sections;
        let (strings, offset) = match self.value(Key::Name) {
            Some(Value::Bytes(name)) => return Some(name),
            Some(Value::String(offset)) => (&**sections, offset),
            Some(Value::SupplementString(offset)) => (sections.sup()?, offset),
            None if ![Key::Specification, Key::Signature, Key::Origin].iter().any(|&key| self.has(key)) => return None,
            _ => return self.dwarf.entry(self.id)?.holder(gimli::DW_AT_name)?.bytes(gimli::DW_AT_name),
        };
        until_nul(strings.debug_str.reader().slice().get(offset as usize..)?)
    }

    /// Where a variable is for the whole run.
    pub fn fixed(&self) -> Option<Fixed> {
        let Value::Bytes(expression @ [first, .., last]) = self.value(Key::Location)? else { return None };
        match (gimli::DwOp(*first), expression[1..].try_into()) {
            (gimli::DW_OP_addr, Ok(address)) => Some(Fixed::Static(u64::from_le_bytes(address))),
            // These two are nearly all of the local variables.
            (operation, _) if (gimli::DW_OP_lit0..=gimli::DW_OP_piece).contains(&operation) => None,
            _ if gimli::DwOp(*last) == gimli::DW_OP_stack_value => None,
            _ => location::fixed(&self.dwarf.entry(self.id)?),
        }
    }
}

impl Dwarf {
    /// Visits what comes before any damage. `table` is scratch space, which saves work when the next scan gets it too.
    pub(super) fn scan(&self, unit: UnitId, table: &mut Abbreviations, mut visit: impl FnMut(&Sighting)) {
        if self.scan_entries(unit, table, &mut visit).is_none() {
            self.warn_of_damage();
        }
    }

    fn scan_entries(&self, unit: UnitId, table: &mut Abbreviations, visit: &mut dyn FnMut(&Sighting)) -> Option<()> {
        let (header, sections) = (&self.unit(unit).header, &self.unit(unit).sections);
        let (encoding, end) = (header.encoding(), header.length_including_self());
        table.load(sections.debug_abbrev.reader().slice().get(header.debug_abbrev_offset().0..)?, encoding);
        let mut bytes = header.range_from(UnitOffset(header.header_size())..).ok()?.slice();
        let mut found = Sighting {
            dwarf: self,
            id: EntryId { unit, offset: 0 },
            depth: 0,
            parent: 0,
            tag: gimli::DW_TAG_null,
            keys: Keys::default(),
            values: [Value::Other; _],
        };
        let mut open = Vec::new();
        while !bytes.is_empty() {
            found.id.offset = (end - bytes.len()) as u32;
            match leb128(&mut bytes)? {
                0 => found.parent = open.pop().unwrap_or(0),
                code => {
                    let (abbreviation, steps) = table.get(code)?;
                    for step in steps {
                        take(&mut bytes, step.skip.into())?;
                        found.values[step.key as usize] = read(&mut bytes, step, encoding)?;
                    }
                    take(&mut bytes, abbreviation.rest.into())?;
                    if abbreviation.is_wanted {
                        (found.tag, found.keys, found.depth) = (abbreviation.tag, abbreviation.keys, open.len());
                        visit(&found);
                    }
                    if abbreviation.has_children {
                        open.push(std::mem::replace(&mut found.parent, found.id.offset));
                    }
                }
            }
            if open.is_empty() {
                break;
            }
        }
        Some(())
    }
}

#[inline(always)]
fn read(bytes: &mut &'static [u8], step: &Step, encoding: Encoding) -> Option<Value> {
    use gimli::constants::*;
    let mut form = step.form;
    while form == DW_FORM_indirect {
        form = DwForm(leb128(bytes)? as u16);
    }
    #[expect(non_upper_case_globals, reason = "the names are those of the specification")]
    let length = match form {
        DW_FORM_exprloc | DW_FORM_block => leb128(bytes)?,
        DW_FORM_block1 => integer(bytes, 1)?,
        DW_FORM_block2 => integer(bytes, 2)?,
        DW_FORM_block4 => integer(bytes, 4)?,
        DW_FORM_string => {
            let text = until_nul(bytes)?;
            *bytes = &bytes[text.len() + 1..];
            return Some(Value::Bytes(text));
        }
        DW_FORM_implicit_const => return Some(Value::Number(step.constant)),
        DW_FORM_udata | DW_FORM_sdata => return leb128(bytes).map(Value::Number),
        DW_FORM_ref_udata
        | DW_FORM_strx
        | DW_FORM_addrx
        | DW_FORM_loclistx
        | DW_FORM_rnglistx
        | DW_FORM_GNU_str_index
        | DW_FORM_GNU_addr_index => return leb128(bytes).and(Some(Value::Other)),
        _ => {
            let number = integer(bytes, fixed_size(form, encoding)?)?;
            return Some(match form {
                DW_FORM_data1 | DW_FORM_data2 | DW_FORM_data4 | DW_FORM_data8 => Value::Number(number),
                DW_FORM_strp => Value::String(number),
                DW_FORM_strp_sup | DW_FORM_GNU_strp_alt => Value::SupplementString(number),
                _ => Value::Other,
            });
        }
    };
    take(bytes, length).map(Value::Bytes)
}

#[inline(always)]
fn take(bytes: &mut &'static [u8], length: u64) -> Option<&'static [u8]> {
    let (taken, rest) = bytes.split_at_checked(length as usize)?;
    *bytes = rest;
    Some(taken)
}

#[inline(always)]
fn integer(bytes: &mut &'static [u8], size: u8) -> Option<u64> {
    let (mut rest, mut value) = (take(bytes, size.into())?, 0);
    while let [lower @ .., highest] = rest {
        (rest, value) = (lower, value << 8 | u64::from(*highest));
    }
    Some(value)
}

fn until_nul(bytes: &[u8]) -> Option<&[u8]> {
    Some(&bytes[..memchr::memchr(0, bytes)?])
}
