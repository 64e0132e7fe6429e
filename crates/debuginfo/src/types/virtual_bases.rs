//! Where virtual bases lie in a complete object.
//!
//! DWARF only says how to read their offsets from a live object's vtable, so they are placed here by the rules of the
//! Itanium C++ ABI (section 2.4). A placement that does not give the class its size is dropped.

use super::build::Builder;
use crate::dwarf::Entry;
use crate::{Field, FieldRole, Shape, Type, TypeId};
use rustc_hash::FxHashSet;

const POINTER_SIZE: u64 = 8;

impl Builder<'_> {
    pub(super) fn has_virtual_bases(&self, fields: &[Field]) -> bool {
        let is_virtual = |field: &Field| field.role == FieldRole::VirtualBase;
        let inherits =
            |field: &Field| field.role == FieldRole::Base && self.types.get(field.ty).fields().iter().any(is_virtual);
        fields.iter().any(|field| is_virtual(field) || inherits(field))
    }

    /// Takes the fields in the order of their declaration, with the bases as complete types.
    pub(super) fn place_virtual_bases(&mut self, class: &Entry, declared: Vec<Field>, size: u64) -> Vec<Field> {
        let (mut fields, mut bases) = (Vec::new(), Vec::new());
        // A nearly empty virtual base that lends a class its vtable pointer lies inside that class.
        let mut lent = Vec::new();
        for field in declared {
            if matches!(field.role, FieldRole::Base | FieldRole::VirtualBase) {
                let inherited =
                    self.types.get(field.ty).fields().iter().filter(|base| base.role == FieldRole::VirtualBase);
                lent.extend(inherited.clone().filter(|base| self.is_primary(base)).map(|base| base.ty));
                let part = Field { ty: self.without_virtual_bases(class, field.ty), ..field.clone() };
                if field.role == FieldRole::Base { &mut fields } else { &mut bases }.push(part);
                bases.extend(inherited.cloned());
            } else {
                fields.push(field);
            }
        }
        let mut seen: FxHashSet<TypeId> = lent.into_iter().collect();
        bases.retain(|base| seen.insert(base.ty));
        if self.data_end(&fields) == 0 || fields.iter().all(|field| field.offset > 0) {
            let primary = bases.iter().position(|base| self.is_nearly_empty(base.ty));
            fields.extend(primary.map(|at| Field { offset: 0, ..bases.remove(at) }));
        }
        let align = fields.iter().chain(&bases).map(|field| field.align).max().unwrap_or(1);
        // Whether a base's padding can be reused depends on its constructors, so both ways are tried.
        for reuse_all in [false, true] {
            let mut end = self.data_end(&fields);
            for base in &mut bases {
                let ty = self.types.get(base.ty);
                let data = self.data_end(ty.fields());
                let plain = ty.fields().iter().all(|field| field.role == FieldRole::Member) && !reuse_all;
                base.offset = if data == 0 { 0 } else { end.next_multiple_of(base.align) };
                end = end.max(base.offset + if plain && data > 0 { ty.size } else { data });
            }
            if end.next_multiple_of(align) == size {
                fields.append(&mut bases);
                break;
            }
        }
        fields
    }

    fn is_primary(&self, base: &Field) -> bool {
        base.offset == 0 && self.is_nearly_empty(base.ty)
    }

    fn is_nearly_empty(&self, class: TypeId) -> bool {
        let ty = self.types.get(class);
        let is_dynamic = |field: &Field| match field.role {
            FieldRole::Base | FieldRole::VirtualBase => self.is_nearly_empty(field.ty),
            role => role == FieldRole::VtablePointer,
        };
        ty.size == POINTER_SIZE && ty.fields().iter().any(is_dynamic)
    }

    /// The end of the last byte of data, before any padding.
    fn data_end(&self, fields: &[Field]) -> u64 {
        let end = |field: &Field| {
            let ty = self.types.get(field.ty);
            field.offset
                + match (field.bits, field.role, &ty.shape) {
                    (Some(bits), ..) => (u64::from(bits.offset) + u64::from(bits.size)).div_ceil(8),
                    (_, FieldRole::Base | FieldRole::VirtualBase, Shape::Record { fields, .. }) => {
                        self.data_end(fields)
                    }
                    _ => ty.size,
                }
        };
        fields.iter().map(end).max().unwrap_or(0)
    }

    /// The part of a class that lies in one piece in any class derived from it.
    fn without_virtual_bases(&self, derived: &Entry, class: TypeId) -> TypeId {
        let ty = self.types.get(class);
        let Shape::Record { kind, fields } = &ty.shape else { return class };
        if fields.iter().all(|field| field.role != FieldRole::VirtualBase) {
            return class;
        }
        let own = |field: &Field| match field.role {
            FieldRole::VirtualBase => self.is_primary(field).then(|| Field { role: FieldRole::Base, ..field.clone() }),
            _ => Some(field.clone()),
        };
        let fields: Vec<Field> = fields.iter().filter_map(own).collect();
        let size = self.data_end(&fields);
        let shape = Shape::Record { kind: *kind, fields };
        let part = Type { name: ty.name.clone(), language: derived.language(), size, align: ty.align, shape };
        self.types.intern(part, self.types.stored(class).entry, 0)
    }
}
