//! Raw storage that a generic type sets aside for values of its argument.

use super::build::Builder;
use super::record::type_arguments;
use super::spelling;
use crate::dwarf::Entry;
use crate::{Field, FieldRole, Language, ScalarKind, Shape, Type, TypeId};

/// Rust types that change only what the compiler assumes about the value inside.
const TRANSPARENT: [&str; 3] = [
    "core::mem::maybe_uninit::MaybeUninit<",
    "core::mem::manually_drop::ManuallyDrop<",
    "core::mem::maybe_dangling::MaybeDangling<",
];
/// Templates that hold one value of their first argument in an array of bytes.
const BUFFERS: [&str; 2] = ["__gnu_cxx::__aligned_membuf<", "__gnu_cxx::__aligned_buffer<"];
const ALIGNED_STORAGE: &str = "std::aligned_storage<";

impl Builder<'_> {
    /// The type that stands for a transparent wrapper.
    pub(super) fn wrapped(&mut self, record: &Entry, name: &str, size: u64) -> Option<TypeId> {
        TRANSPARENT.iter().find(|prefix| name.starts_with(*prefix) && name.ends_with('>'))?;
        self.build(type_arguments(record).next()??).filter(|&ty| self.types.get(ty).size == size)
    }

    /// Gives the storage in a C++ template the type of its first argument.
    pub(super) fn fill_storage(&mut self, record: &Entry, name: &str, fields: &mut [Field]) -> Option<()> {
        (record.language() == Language::Cpp && name.ends_with('>')).then_some(())?;
        let is_buffer = BUFFERS.iter().any(|prefix| name.starts_with(prefix));
        let storage =
            fields.iter_mut().find(|field| field.role == FieldRole::Member && (is_buffer || self.is_storage(field)))?;
        let argument = type_arguments(record).next()??;
        let id = self.build(argument)?;
        let (value, room) = (self.types.get(id), self.types.get(storage.ty).size);
        if is_buffer && value.size <= room {
            storage.spelling = spelling::declared(self.types.dwarf.entry(argument), Language::Cpp);
            storage.ty = id;
        } else if self.types.is_record(id) && value.align == storage.align && room.checked_rem(value.size) == Some(0) {
            storage.ty = if room == value.size { id } else { self.array_of(id, room / value.size) };
        }
        Some(())
    }

    /// Whether a field is `aligned_storage`, or bytes with an `alignas`.
    fn is_storage(&self, field: &Field) -> bool {
        let mut ty = self.types.get(field.ty);
        while let Shape::Array { element, .. } = ty.shape {
            ty = self.types.get(element);
        }
        ty.name.starts_with(ALIGNED_STORAGE) || (ty.shape == Shape::Scalar(ScalarKind::Byte) && field.align > 1)
    }

    fn array_of(&self, element: TypeId, count: u64) -> TypeId {
        let ty = self.types.get(element);
        let (name, shape) = (format!("{}[{count}]", ty.name), Shape::Array { element, count: Some(count) });
        self.types.intern(Type { name, size: ty.size * count, shape, ..ty.clone() }, None, element.0.into())
    }
}
