//! What lies at an offset of a type.

use super::Types;
use crate::{Field, Language, RecordKind, ScalarKind, Shape, Type, TypeId};

/// How many elements before an array an indexed address may start, as in `a[i - 2]`.
const MAX_BIAS: i64 = 2;

/// An array inside a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct InnerArray {
    pub start: i64,
    pub element: TypeId,
    /// `None` when the object may go on past the type.
    pub count: Option<u64>,
}

type Arrays = smallvec::SmallVec<[InnerArray; 2]>;

impl Types {
    pub fn size(&self, id: TypeId) -> i64 {
        self.get(id).size as i64
    }

    /// Whether an object of this type may be larger than the type: it ends in a flexible array, or in the array of
    /// one element that older code writes instead.
    pub fn is_open_ended(&self, id: TypeId) -> bool {
        self.stored(id).open_ended
    }

    pub(super) fn ends_openly(&self, ty: &Type) -> bool {
        match &ty.shape {
            _ if ty.language == Language::Rust => false,
            Shape::Scalar(_) => false,
            Shape::Array { count, .. } => count.is_none_or(|count| count == 1),
            Shape::Record { .. } => ty.fields().iter().any(|field| self.is_tail(ty, field)),
        }
    }

    fn is_tail(&self, record: &Type, field: &Field) -> bool {
        self.is_open_ended(field.ty) && record.fields().last().is_some_and(|last| last.offset == field.offset)
    }

    /// The fields that include `offset`, each with the offset in it. `open` lets the last one go on past the type.
    pub(super) fn fields_at<'a>(
        &'a self,
        record: &'a Type,
        offset: i64,
        open: bool,
    ) -> impl Iterator<Item = (&'a Field, i64, bool)> {
        record.fields().iter().take_while(move |field| field.offset as i64 <= offset).filter_map(move |field| {
            let (within, open) = (offset - field.offset as i64, open && self.is_tail(record, field));
            (open || within < self.size(field.ty)).then_some((field, within, open))
        })
    }

    /// Calls `visit` with `id` and each type inside it that includes `offset`, outer ones first, until it gives true.
    /// `arms` says whether to look into unions.
    pub fn any_at(&self, id: TypeId, offset: i64, arms: bool, visit: &mut dyn FnMut(TypeId, i64) -> bool) -> bool {
        let within = offset >= 0 && (offset < self.size(id) || self.is_open_ended(id));
        within && self.descend(id, offset, true, arms, visit)
    }

    fn descend(
        &self,
        id: TypeId,
        offset: i64,
        open: bool,
        arms: bool,
        visit: &mut dyn FnMut(TypeId, i64) -> bool,
    ) -> bool {
        let ty = self.get(id);
        visit(id, offset)
            || match &ty.shape {
                Shape::Scalar(_) => false,
                Shape::Array { element, .. } => offset
                    .checked_rem(self.size(*element))
                    .is_some_and(|within| self.descend(*element, within, false, arms, visit)),
                Shape::Record { kind: RecordKind::Union | RecordKind::Enum, .. } if !arms => false,
                Shape::Record { .. } => self
                    .fields_at(ty, offset, open)
                    .any(|(field, within, open)| self.descend(field.ty, within, open, arms, visit)),
            }
    }

    /// Whether `offset` lies in a member, and not in padding or outside the type.
    pub fn holds(&self, id: TypeId, offset: i64) -> bool {
        self.any_at(id, offset, true, &mut |part, _| matches!(self.get(part).shape, Shape::Scalar(_)))
    }

    pub fn is_record(&self, id: TypeId) -> bool {
        matches!(self.get(id).shape, Shape::Record { .. })
    }

    pub fn is_scalar(&self, id: TypeId, kind: ScalarKind) -> bool {
        self.get(id).shape == Shape::Scalar(kind)
    }

    /// A class is the same as its part in a derived class, and scalars that differ only in name are the same.
    pub fn same(&self, first: TypeId, second: TypeId) -> bool {
        let (one, other) = (self.get(first), self.get(second));
        first == second
            || match (&one.shape, &other.shape) {
                (Shape::Scalar(kind), Shape::Scalar(other_kind)) => {
                    kind == other_kind
                        && one.size == other.size
                        && (*kind != ScalarKind::Pointer || one.name == other.name)
                }
                _ if one.language == Language::Cpp && !one.name.is_empty() => one.name == other.name,
                _ => self.stored(first).layout == self.stored(second).layout,
            }
    }

    /// Whether the members of `short` are also the first members of `long`, as a macro for a common header makes them.
    pub fn starts_like(&self, long: TypeId, short: TypeId) -> bool {
        let (long, short) = (self.get(long).fields(), self.get(short).fields());
        let alike = |(one, other): (&Field, &Field)| {
            (&one.name, one.offset) == (&other.name, other.offset) && self.same(one.ty, other.ty)
        };
        !short.is_empty() && short.len() < long.len() && long.iter().zip(short).all(alike)
    }

    /// The array that an address walks when it starts at `offset` and moves by multiples of `stride`.
    pub fn array_at(&self, id: TypeId, offset: i64, stride: u64) -> Option<InnerArray> {
        let found = self.arrays_at(id, offset, stride);
        let first = *found.first()?;
        let alike = found
            .iter()
            .all(|other| other.start == first.start && self.size(other.element) == self.size(first.element));
        found.into_iter().max_by_key(|array| array.count.unwrap_or(u64::MAX)).filter(|_| alike)
    }

    /// The arrays that it may walk.
    pub fn arrays_at(&self, id: TypeId, offset: i64, stride: u64) -> Arrays {
        let mut found = Arrays::new();
        self.arrays_near(id, 0, (offset, stride), true, &mut found);
        // Compilers fold the constant part of an index into the offset. Among arrays whose elements fit the
        // stride equally well, one that is entered at its first element wins. Any other rivalry leaves the choice open.
        let entered = |array: &InnerArray| (0..self.size(array.element)).contains(&(offset - array.start));
        let fits = |array: &InnerArray| self.get(array.element).size == stride;
        if found.iter().any(fits) {
            found.retain(|array| fits(array) || entered(array));
        }
        if found.iter().any(entered) && found.iter().all(|array| fits(array) == fits(&found[0])) {
            found.retain(|array| entered(array));
        }
        found
    }

    fn arrays_near(&self, id: TypeId, start: i64, walk: (i64, u64), open: bool, found: &mut Arrays) {
        let (ty, (offset, stride)) = (self.get(id), walk);
        let open = open && self.is_open_ended(id);
        if !open && offset >= start + self.size(id) {
            return;
        }
        match ty.shape {
            Shape::Array { element, count } if let size @ 1.. = self.size(element) => {
                if stride.is_multiple_of(size as u64) && (open || stride < ty.size) {
                    let near = offset >= start - MAX_BIAS * size;
                    found.extend(near.then_some(InnerArray { start, element, count: count.filter(|_| !open) }));
                } else {
                    self.arrays_near(element, start + (offset - start).max(0) / size * size, walk, false, found);
                }
            }
            _ => {
                for field in ty.fields().iter().filter(|field| !matches!(self.get(field.ty).shape, Shape::Scalar(_))) {
                    self.arrays_near(
                        field.ty,
                        start + field.offset as i64,
                        walk,
                        open && self.is_tail(ty, field),
                        found,
                    );
                }
            }
        }
    }
}
