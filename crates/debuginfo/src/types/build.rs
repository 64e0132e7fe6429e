//! From a type's entry to its layout.

use super::{MAX_SIZE, Types, spelling};
use crate::dwarf::{Entry, EntryId};
use crate::{Language, ScalarKind, Shape, Type, TypeId};
use gimli::AttributeValue;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// How deep types may contain each other. It bounds the recursion on damaged entries.
const MAX_DEPTH: usize = 128;
const POINTER_SIZE: u64 = 8;

pub(super) struct Builder<'a> {
    pub types: &'a Types,
    /// The types being built, none of which may contain itself.
    open: Vec<EntryId>,
}

pub(super) fn is_pointer(entry: &Entry) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type
    )
}

pub(super) fn is_transparent(entry: &Entry) -> bool {
    matches!(
        entry.tag(),
        gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type
            | gimli::DW_TAG_template_alias
    )
}

/// `entry`, then each type that it names, qualifies or stands in for, as long as `through` allows.
pub(super) fn chain<'a>(entry: Entry<'a>, through: fn(&Entry) -> bool) -> impl Iterator<Item = Entry<'a>> {
    let next =
        move |entry: &Entry<'a>| if through(entry) { entry.ty() } else { entry.reference(gimli::DW_AT_signature) };
    std::iter::successors(Some(entry), next).take(MAX_DEPTH)
}

/// The type behind typedefs and qualifiers. `None` for `void`.
pub(super) fn unqualified(entry: Entry) -> Option<Entry> {
    chain(entry, is_transparent).last().filter(|last| !is_transparent(last))
}

/// The length of each dimension of an array.
pub(super) fn dimensions(array: &Entry) -> Vec<Option<u64>> {
    let length = |range: Entry| {
        // gcc gives `[0]` an upper bound of -1.
        let bounded = || range.number(gimli::DW_AT_upper_bound).map(|last| last.wrapping_add(1));
        range.number(gimli::DW_AT_count).or_else(bounded).filter(|&count| count <= MAX_SIZE)
    };
    array.children().filter(|child| child.tag() == gimli::DW_TAG_subrange_type).take(MAX_DEPTH).map(length).collect()
}

pub(super) fn stated_alignment(entry: &Entry) -> Option<u64> {
    entry.number(gimli::DW_AT_alignment).filter(|&align| align.is_power_of_two() && align <= MAX_SIZE)
}

impl<'a> Builder<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self { types, open: Vec::new() }
    }

    pub fn build(&mut self, id: EntryId) -> Option<TypeId> {
        if self.open.len() >= MAX_DEPTH || self.open.contains(&id) {
            return None;
        }
        let types = self.types;
        types.by_entry.get_or(id, || {
            self.open.push(id);
            let built = types.dwarf.entry(id).and_then(|entry| self.read(&entry));
            self.open.pop();
            built.inspect(|&built| _ = types.stored(built).source.set(id))
        })
    }

    fn read(&mut self, entry: &Entry) -> Option<TypeId> {
        if entry.has(gimli::DW_AT_signature) {
            return self.build(entry.reference_id(gimli::DW_AT_signature)?);
        }
        let size = entry.number(gimli::DW_AT_byte_size).filter(|&size| size <= MAX_SIZE);
        match entry.tag() {
            gimli::DW_TAG_typedef => self.typedef(entry),
            _ if is_transparent(entry) => self.build(entry.type_id()?),
            _ if is_pointer(entry) => Some(self.pointer(entry)),
            _ if entry.is_record() && entry.flag(gimli::DW_AT_declaration) => self.build(self.types.definition(entry)?),
            _ if entry.is_record() => self.record(entry, own_name(entry)),
            gimli::DW_TAG_array_type => self.array(entry),
            gimli::DW_TAG_base_type => Some(self.base(entry, size?)),
            gimli::DW_TAG_enumeration_type => {
                let size = size.or_else(|| Some(self.types.get(self.build(entry.type_id()?)?).size))?;
                let name = own_name(entry);
                let kind = if name == "std::byte" { ScalarKind::Byte } else { ScalarKind::Integer };
                Some(self.scalar(entry, name, kind, size, size))
            }
            gimli::DW_TAG_ptr_to_member_type | gimli::DW_TAG_unspecified_type => {
                let to_method = entry.ty().is_some_and(|target| target.tag() == gimli::DW_TAG_subroutine_type);
                let size = size.unwrap_or(POINTER_SIZE << u8::from(to_method));
                Some(self.scalar(entry, spelling::canonical(entry), ScalarKind::Integer, size, POINTER_SIZE))
            }
            _ => None,
        }
    }

    fn typedef(&mut self, entry: &Entry) -> Option<TypeId> {
        let id = self.build(entry.type_id()?)?;
        let ty = self.types.get(id);
        // With dwz or type units, an anonymous record and its typedef are in different units.
        if ty.name.is_empty() && matches!(ty.shape, Shape::Record { .. }) {
            let named = Type { name: entry.qualified_name()?, ..ty.clone() };
            let record = self.types.entry(id)?;
            return Some(self.types.intern(named, Some(record.id), record.number(gimli::DW_AT_decl_line).unwrap_or(0)));
        }
        Some(id)
    }

    pub fn scalar(&self, entry: &Entry, name: String, kind: ScalarKind, size: u64, align: u64) -> TypeId {
        let align = if align.is_power_of_two() { align } else { 1 };
        self.types.intern(Type { name, language: entry.language(), size, align, shape: Shape::Scalar(kind) }, None, 0)
    }

    fn base(&self, entry: &Entry, size: u64) -> TypeId {
        let encoding = match entry.attribute(gimli::DW_AT_encoding) {
            Some(AttributeValue::Encoding(encoding)) => encoding,
            _ => gimli::DW_ATE_signed,
        };
        let (kind, align) = match encoding {
            gimli::DW_ATE_float | gimli::DW_ATE_decimal_float => (ScalarKind::Float, size),
            gimli::DW_ATE_complex_float => (ScalarKind::Float, size / 2),
            gimli::DW_ATE_boolean => (ScalarKind::Integer, size),
            _ if size == 1 => (ScalarKind::Byte, size),
            _ => (ScalarKind::Integer, size),
        };
        self.scalar(entry, entry.name().unwrap_or_default().into(), kind, size, align)
    }

    fn pointer(&self, entry: &Entry) -> TypeId {
        // Two units may each have a `struct node` of their own, so the target's definition tells pointers apart.
        let through =
            |entry: &Entry| is_transparent(entry) || is_pointer(entry) || entry.tag() == gimli::DW_TAG_array_type;
        let target = chain(entry.clone(), through).last().filter(Entry::is_record).map(|record| {
            let anonymous = record.name().is_none().then_some(record.id);
            (record.number(gimli::DW_AT_byte_size), record.number(gimli::DW_AT_decl_line), anonymous)
        });
        let ty = Type {
            name: spelling::canonical(entry),
            language: entry.language(),
            size: POINTER_SIZE,
            align: POINTER_SIZE,
            shape: Shape::Scalar(ScalarKind::Pointer),
        };
        self.types.intern(ty, Some(entry.id), FxBuildHasher.hash_one(target))
    }

    fn array(&mut self, entry: &Entry) -> Option<TypeId> {
        let mut id = self.build(entry.type_id()?)?;
        let language = entry.language();
        let (before, mut after) = spelling::canonical_parts(entry.ty(), language);
        let mut name = format!("{before}{after}");
        for count in dimensions(entry).into_iter().rev() {
            let element = self.types.get(id);
            let size = element.size.checked_mul(count.unwrap_or(0)).filter(|&size| size <= MAX_SIZE)?;
            let length = count.map(|count| count.to_string()).unwrap_or_default();
            after = format!("[{length}]{after}");
            name = if language == Language::Rust { format!("[{name}; {length}]") } else { format!("{before}{after}") };
            if entry.flag(gimli::DW_AT_GNU_vector) {
                return Some(self.scalar(entry, name, ScalarKind::Vector, size, size));
            }
            let count = count.filter(|&count| count > 0 || language == Language::Rust);
            let shape = Shape::Array { element: id, count };
            id = self.types.intern(
                Type { name: name.clone(), language, size, align: element.align, shape },
                None,
                id.0.into(),
            );
        }
        Some(id)
    }
}

pub(super) fn own_name(entry: &Entry) -> String {
    entry.qualified_name().or_else(|| entry.naming_typedef()?.qualified_name()).unwrap_or_default()
}
