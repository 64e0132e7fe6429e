//! From a module's types to the join's.

use crate::types::{Field, Layout, Shape, Ty};
use memops_debuginfo as debuginfo;
use memops_profile::{Bits, FieldRole, Language, RecordKind};

/// The layout of a module's type. `inner` gives the handle for each type inside it.
pub(crate) fn convert(source: &debuginfo::Type, mut inner: impl FnMut(debuginfo::TypeId) -> Ty) -> Layout {
    let shape = match &source.shape {
        debuginfo::Shape::Scalar(kind) => Shape::Scalar(*kind),
        debuginfo::Shape::Array { element, count } => Shape::Array { element: inner(*element), count: *count },
        debuginfo::Shape::Record { kind, fields } => Shape::Record {
            kind: match kind {
                debuginfo::RecordKind::Struct => RecordKind::Struct,
                debuginfo::RecordKind::Class => RecordKind::Class,
                debuginfo::RecordKind::Union => RecordKind::Union,
                debuginfo::RecordKind::Enum => RecordKind::Enum,
            },
            fields: fields.iter().map(|field| convert_field(field, inner(field.ty))).collect(),
        },
    };
    let language = match source.language {
        debuginfo::Language::C => Language::C,
        debuginfo::Language::Cpp => Language::Cpp,
        debuginfo::Language::Rust => Language::Rust,
    };
    Layout { name: source.name.clone(), language, size: source.size, align: source.align, shape }
}

fn convert_field(field: &debuginfo::Field, ty: Ty) -> Field {
    Field {
        name: field.name.clone(),
        role: match field.role {
            debuginfo::FieldRole::Member => FieldRole::Member,
            debuginfo::FieldRole::Base => FieldRole::Base,
            debuginfo::FieldRole::VirtualBase => FieldRole::VirtualBase,
            debuginfo::FieldRole::VtablePointer => FieldRole::VtablePointer,
            debuginfo::FieldRole::Variant => FieldRole::Variant,
            debuginfo::FieldRole::Tag => FieldRole::Tag,
        },
        ty,
        spelling: field.spelling.clone(),
        offset: field.offset,
        bits: field.bits.map(|bits| Bits { offset: bits.offset, size: bits.size }),
        align: field.align,
    }
}
