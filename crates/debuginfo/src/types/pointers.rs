//! What the pointer at an offset of a type points to, with what standard libraries hide behind untyped pointers.

use super::Types;
use crate::{FieldRole, Language, ScalarKind, Shape, Type, TypeId};

/// How many objects a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Extent {
    /// One: the pointer is a reference, or the address of a variable or a member.
    One,
    Unknown,
    Array,
    /// An array that ends where the pointer points, as the buckets of Rust's hash table do.
    ArrayBelow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Referent {
    pub ty: TypeId,
    pub extent: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    NoPointer,
    /// A pointer of this type, with its target if it has one.
    Pointer(TypeId, Option<Referent>),
    /// The arms of a union disagree.
    Several,
}

/// Containers whose one pointer leads to values of their first type argument, whatever its own type says.
const CONTAINERS: [(&str, Extent); 7] = [
    ("alloc::raw_vec::RawVec<", Extent::Array),
    ("core::slice::iter::Iter<", Extent::Array),
    ("core::slice::iter::IterMut<", Extent::Array),
    ("alloc::vec::into_iter::IntoIter<", Extent::Array),
    ("hashbrown::raw::Bucket<", Extent::ArrayBelow),
    ("hashbrown::raw::RawTable<", Extent::ArrayBelow),
    ("std::_Vector_base<", Extent::Array),
];

impl Types {
    pub fn referent_at(&self, id: TypeId, offset: i64) -> Option<Referent> {
        match self.pointer(id, offset) {
            Found::Pointer(_, referent) => referent,
            _ => None,
        }
    }

    /// The type of the pointer at an offset.
    pub fn pointer_at(&self, id: TypeId, offset: i64) -> Option<TypeId> {
        match self.pointer(id, offset) {
            Found::Pointer(pointer, _) => Some(pointer),
            _ => None,
        }
    }

    fn pointer(&self, id: TypeId, offset: i64) -> Found {
        if offset < 0 { Found::NoPointer } else { self.find_pointer(id, offset, true) }
    }

    fn find_pointer(&self, id: TypeId, offset: i64, open: bool) -> Found {
        let ty = self.get(id);
        match &ty.shape {
            Shape::Scalar(ScalarKind::Pointer) if offset == 0 => {
                let is_reference =
                    if ty.language == Language::Rust { ty.name.starts_with('&') } else { ty.name.ends_with('&') };
                let extent = if is_reference { Extent::One } else { Extent::Unknown };
                Found::Pointer(id, self.pointee(id).map(|ty| Referent { ty, extent }))
            }
            Shape::Scalar(_) => Found::NoPointer,
            Shape::Array { element, .. } => match offset.checked_rem(self.size(*element)) {
                Some(within) => self.find_pointer(*element, within, false),
                None => Found::NoPointer,
            },
            Shape::Record { .. } => {
                let mut found = Found::NoPointer;
                for (field, within, open) in self.fields_at(ty, offset, open) {
                    found = match (found, self.find_pointer(field.ty, within, open)) {
                        _ if field.role == FieldRole::VtablePointer => Found::Pointer(field.ty, None),
                        (known, Found::NoPointer) => known,
                        (Found::NoPointer, Found::Pointer(pointer, Some(referent))) if field.name == "data_ptr" => {
                            Found::Pointer(pointer, Some(Referent { extent: Extent::Array, ..referent }))
                        }
                        (Found::NoPointer, next) => next,
                        (Found::Pointer(_, Some(one)), Found::Pointer(_, Some(other))) if one.ty == other.ty => found,
                        _ => Found::Several,
                    };
                }
                match found {
                    Found::Pointer(pointer, referent) => Found::Pointer(pointer, self.contents(id, ty).or(referent)),
                    other => other,
                }
            }
        }
    }

    fn contents(&self, id: TypeId, container: &Type) -> Option<Referent> {
        *self.stored(id).contents.get_or_init(|| {
            let &(_, extent) = CONTAINERS
                .iter()
                .find(|(prefix, _)| container.name.starts_with(prefix) && container.name.ends_with('>'))?;
            Some(Referent { ty: (*self.arguments(id).first()?)?, extent })
        })
    }
}
