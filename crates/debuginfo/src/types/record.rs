//! The fields of structs, classes, unions and Rust enums.

use super::build::{Builder, chain, is_transparent, stated_alignment};
use super::{MAX_SIZE, spelling};
use crate::dwarf::{Entry, EntryId};
use crate::{Bits, Field, FieldRole, Language, RecordKind, ScalarKind, Shape, Type, TypeId};
use gimli::{AttributeValue, Operation};

/// Rust describes its SIMD vectors as structs.
const RUST_VECTORS: &str = "core::core_arch::x86::__m";

pub(super) fn type_arguments<'a>(record: &Entry<'a>) -> impl Iterator<Item = Option<EntryId>> + use<'a> {
    let mut in_pack = false;
    record.descendants().filter_map(move |(depth, entry)| {
        if depth == 1 {
            in_pack = entry.tag() == gimli::DW_TAG_GNU_template_parameter_pack;
        }
        (entry.tag() == gimli::DW_TAG_template_type_parameter && (depth == 1 || in_pack)).then(|| entry.type_id())
    })
}

impl Builder<'_> {
    pub(super) fn record(&mut self, entry: &Entry, name: String) -> Option<TypeId> {
        let size = entry.number(gimli::DW_AT_byte_size).filter(|&size| size <= MAX_SIZE)?;
        if name.starts_with(RUST_VECTORS) {
            return Some(self.scalar(entry, name, ScalarKind::Vector, size, size));
        }
        let mut kind = match entry.tag() {
            gimli::DW_TAG_class_type => RecordKind::Class,
            gimli::DW_TAG_union_type => RecordKind::Union,
            _ => RecordKind::Struct,
        };
        let mut fields = Vec::new();
        for child in entry.children() {
            match child.tag() {
                gimli::DW_TAG_member if !child.flag(gimli::DW_AT_declaration) => fields.extend(self.field(&child)),
                gimli::DW_TAG_inheritance => fields.extend(self.field(&child)),
                gimli::DW_TAG_variant_part => {
                    kind = RecordKind::Enum;
                    fields.extend(self.variants(&child));
                }
                _ => {}
            }
        }
        if let Some(inner) = self.wrapped(entry, &name, size) {
            return Some(inner);
        }
        self.fill_storage(entry, &name, &mut fields);
        let has_virtual_bases = self.has_virtual_bases(&fields);
        if has_virtual_bases {
            fields = self.place_virtual_bases(entry, fields, size);
        }
        fields.sort_by_key(|field| {
            (field.offset * 8 + field.bits.map_or(0, |bits| bits.offset.into()), self.types.get(field.ty).size > 0)
        });
        self.size_opaque_fields(entry, &mut fields, size);
        fields.retain(|field| self.fits(field, size));
        let align = stated_alignment(entry).unwrap_or(0).max(pack(&mut fields, size));
        let ty = Type { name, language: entry.language(), size, align, shape: Shape::Record { kind, fields } };
        Some(self.types.intern(ty, Some(entry.id), entry.number(gimli::DW_AT_decl_line).unwrap_or(0)))
    }

    fn fits(&self, field: &Field, size: u64) -> bool {
        let ty = self.types.get(field.ty);
        let extent = match field.bits {
            Some(bits) => (u64::from(bits.offset) + u64::from(bits.size)).div_ceil(8),
            // Other members may use the padding at a base's end, and an unsized Rust tail is given as one element.
            None if field.role != FieldRole::Member || ty.language == Language::Rust => 0,
            None => ty.size,
        };
        field.offset + extent <= size
    }

    fn field(&mut self, entry: &Entry) -> Option<Field> {
        let declared = entry.ty();
        let language = entry.language();
        let spelling = spelling::declared(declared.clone(), language);
        let built = entry.type_id().and_then(|id| self.build(id));
        let ty = built.unwrap_or_else(|| self.scalar(entry, spelling.0.clone(), ScalarKind::Opaque, 0, 1));
        let mut name = entry.name().unwrap_or_default();
        let role = match entry.tag() {
            gimli::DW_TAG_inheritance if entry.has(gimli::DW_AT_virtuality) => FieldRole::VirtualBase,
            gimli::DW_TAG_inheritance => FieldRole::Base,
            _ if name.starts_with("_vptr") && entry.flag(gimli::DW_AT_artificial) => FieldRole::VtablePointer,
            _ => FieldRole::Member,
        };
        if role == FieldRole::VtablePointer {
            // gcc writes `_vptr.Shape` and clang `_vptr$Shape`, and a dot would read as a step in a member's path.
            name = "_vptr";
        } else if language == Language::Rust {
            name = name.strip_prefix("__").filter(|index| index.parse::<u32>().is_ok()).unwrap_or(name);
        }
        let (offset, bits) = match role {
            FieldRole::VirtualBase => (0, None),
            _ => position(entry, self.types.get(ty).size)?,
        };
        let by_typedef = || chain(declared?, is_transparent).find_map(|entry| stated_alignment(&entry));
        let align = stated_alignment(entry).or_else(by_typedef).unwrap_or(self.types.get(ty).align);
        Some(Field { name: name.into(), role, ty, spelling, offset, bits, align })
    }

    fn variants(&mut self, part: &Entry) -> Vec<Field> {
        let mut fields = Vec::new();
        let mut tag = None;
        for child in part.children() {
            match child.tag() {
                gimli::DW_TAG_member => tag = self.field(&child),
                gimli::DW_TAG_variant => {
                    let arms = child.children().filter_map(|member| self.field(&member));
                    fields.extend(arms.map(|arm| Field { role: FieldRole::Variant, ..arm }));
                }
                _ => {}
            }
        }
        let end = |field: &Field| field.offset + self.types.get(field.ty).size;
        let in_niche = |tag: &Field| {
            let mut members = fields.iter().flat_map(|arm| self.types.get(arm.ty).fields());
            members.any(|member| member.offset.max(tag.offset) < end(member).min(end(tag)))
        };
        let tag = tag.filter(|tag| !in_niche(tag)).map(|tag| Field { name: "tag".into(), role: FieldRole::Tag, ..tag });
        tag.into_iter().chain(fields).collect()
    }

    /// Gives each field of an unknown type the room up to the next field.
    fn size_opaque_fields(&self, record: &Entry, fields: &mut [Field], size: u64) {
        for at in 0..fields.len() {
            let ty = self.types.get(fields[at].ty);
            if ty.shape == Shape::Scalar(ScalarKind::Opaque) && fields[at].bits.is_none() {
                let offset = fields[at].offset;
                let next = fields.get(at + 1).filter(|_| record.tag() != gimli::DW_TAG_union_type);
                let room = next.map_or(size, |next| next.offset).saturating_sub(offset);
                fields[at].ty = self.scalar(record, ty.name.clone(), ScalarKind::Opaque, room, 1);
            }
        }
    }
}

/// A member's offset, and its bits within a storage unit of `unit` bytes.
fn position(member: &Entry, unit: u64) -> Option<(u64, Option<Bits>)> {
    let offset = match member.attribute(gimli::DW_AT_data_member_location) {
        None => 0,
        Some(AttributeValue::Exprloc(expression)) => match expression.operations(member.encoding()).next() {
            Ok(Some(Operation::PlusConstant { value })) => value,
            _ => return None,
        },
        Some(value) => value.udata_value()?,
    };
    let offset = Some(offset).filter(|&offset| offset <= MAX_SIZE)?;
    let Some(size) = member.number(gimli::DW_AT_bit_size) else { return Some((offset, None)) };
    let size = u32::try_from(size).ok()?;
    let first = match member.attribute(gimli::DW_AT_bit_offset) {
        // The older attribute counts from the most significant bit, and is negative when a packed field overhangs.
        Some(from_top) => {
            let from_top = from_top.udata_value().map(|bits| bits as i64).or_else(|| from_top.sdata_value())?;
            let end = offset.checked_add(member.number(gimli::DW_AT_byte_size).unwrap_or(unit))?.checked_mul(8)?;
            end.checked_sub_signed(from_top)?.checked_sub(size.into())?
        }
        None => member.number(gimli::DW_AT_data_bit_offset).unwrap_or(0).checked_add(offset * 8)?,
    };
    let first = Some(first).filter(|&first| first <= MAX_SIZE)?;
    let unit = if (1..=16).contains(&unit) && first % (unit * 8) + u64::from(size) <= unit * 8 { unit } else { 1 };
    Some((first / (unit * 8) * unit, Some(Bits { offset: (first % (unit * 8)) as u32, size })))
}

/// Returns the record's alignment. DWARF does not say that a record is packed, so the fields' alignments are
/// lowered to the largest that their offsets and the record's size allow.
fn pack(fields: &mut [Field], size: u64) -> u64 {
    let mut limit = fields.iter().map(|field| field.align).max().unwrap_or(1);
    let allows = |limit: u64| {
        size.is_multiple_of(limit) && fields.iter().all(|field| field.offset.is_multiple_of(field.align.min(limit)))
    };
    while !allows(limit) {
        limit /= 2;
    }
    fields.iter_mut().for_each(|field| field.align = field.align.min(limit));
    limit
}
