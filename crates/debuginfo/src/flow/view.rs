//! A view: the claim that a value points into an object of some type.

use super::values::gcd;
use crate::image::Global;
use crate::types::{Extent, InnerArray, MAX_SIZE, Referent, Types};
use crate::{Index, ScalarKind, Shape, Source, TypeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct View {
    pub ty: TypeId,
    pub offset: i64,
    /// The value is also off by unknown multiples of these, the larger first. 0 stands for none.
    pub strides: [u64; 2],
    pub extent: Extent,
    pub source: Source,
    pub global: Option<Global>,
}

/// A view that is resolved against its type's layout.
#[derive(Clone, Copy, Debug)]
pub(super) struct Located {
    pub view: View,
    pub index: Option<Index>,
    pub inside: bool,
    /// The offset only lies in the type because the pointer is taken to lead to an array.
    pub folded: bool,
}

impl View {
    pub fn new(ty: TypeId, offset: i64, extent: Extent, source: Source) -> Self {
        Self { ty, offset, strides: [0; 2], extent, source, global: None }
    }

    pub fn of(referent: Referent, source: Source) -> Self {
        Self::new(referent.ty, 0, referent.extent, source)
    }

    /// `None` when no object is that large.
    pub fn moved(self, by: i64) -> Option<Self> {
        let offset = self.offset.wrapping_add(by);
        (offset.unsigned_abs() <= MAX_SIZE).then_some(Self { offset, ..self })
    }

    /// The view of the value plus an unknown multiple of `stride`.
    pub fn stepped(mut self, types: &Types, stride: u64) -> Option<Self> {
        let size = types.get(self.ty).size;
        if stride == 0 || self.strides.contains(&stride) {
            return Some(self);
        }
        let is_array = matches!(types.get(self.ty).shape, Shape::Array { .. });
        if stride.is_multiple_of(size) && !types.is_open_ended(self.ty) && !(is_array && self.extent == Extent::One) {
            let is_alone = self.global.is_some() || (self.extent == Extent::One && !types.is_record(self.ty));
            self.extent = self.extent.max(Extent::Array);
            return (!is_alone).then_some(self);
        }
        let [large, small] = self.strides;
        self.strides = match (large.max(stride), large.min(stride)) {
            (large, other) if small == 0 => [large, other],
            (large, other) => [large, gcd(other, small)],
        };
        Some(self)
    }

    /// Whether two views make the same claim, whatever they know of its source and extent.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.ty, self.offset, self.strides) == (other.ty, other.offset, other.strides)
    }

    /// Whether absorbing `other` would change nothing.
    pub fn includes(&self, other: &Self) -> bool {
        self.is_like(other) && self.extent >= other.extent && self.source <= other.source && other.global.is_none()
    }

    pub fn absorb(&mut self, like: &Self) {
        self.extent = self.extent.max(like.extent);
        self.source = self.source.min(like.source);
        self.global = self.global.or(like.global);
    }

    /// The same claim about the element of an array that the value is in.
    fn within_element(self, types: &Types) -> Self {
        let size = types.size(self.ty);
        match self.extent {
            Extent::Array if size > 0 && !types.is_open_ended(self.ty) => {
                Self { offset: self.offset.rem_euclid(size), ..self }
            }
            _ => self,
        }
    }

    /// `None` when the layout does not explain the strides.
    pub fn locate(mut self, types: &Types) -> Option<Located> {
        let before = self.offset;
        if self.extent == Extent::ArrayBelow {
            (self.offset < 0).then_some(())?;
            self.extent = Extent::Array;
        }
        self = self.within_element(types);
        let folded = self.offset != before;
        let (mut walked, mut is_open) = (None::<InnerArray>, false);
        for stride in std::mem::take(&mut self.strides).into_iter().filter(|&stride| stride != 0) {
            let (ty, start) = walked.map_or((self.ty, 0), |outer| (outer.element, outer.start));
            if walked.is_some() && stride.is_multiple_of(types.get(ty).size) {
                continue;
            }
            match types.array_at(ty, self.offset - start, stride) {
                Some(array) => {
                    let start = start + array.start;
                    self.offset = start + (self.offset - start).rem_euclid(types.size(array.element));
                    (walked, is_open) = (Some(InnerArray { start, ..array }), is_open || array.count.is_none());
                }
                // A type that only looks open-ended can be an element.
                None if stride.is_multiple_of(types.get(ty).size) && self.extent != Extent::One => {
                    self.extent = Extent::Array
                }
                None => return None,
            }
        }
        let index = |array: InnerArray| Index {
            stride: types.get(array.element).size,
            count: array.count.filter(|_| !is_open),
        };
        let index = walked.map(index);
        Some(Located { view: self, index, inside: types.holds(self.ty, self.offset), folded })
    }

    /// The view of the scalars in the flexible array that the value walks. It lasts however far the value steps back.
    pub fn walked_scalars(self, types: &Types) -> Option<Self> {
        let array = types.array_at(self.ty, self.offset, Some(self.strides[0]).filter(|&stride| stride != 0)?)?;
        let is_plain = array.count.is_none() && !types.is_record(array.element) && self.offset == array.start;
        is_plain.then(|| Self::new(array.element, 0, Extent::Array, self.source))
    }

    /// What is true of a value that has either view.
    pub fn meet(self, other: Self, types: &Types) -> Option<Self> {
        self.meet_as_one_type(other, types).or_else(|| self.meet_inside(other, types))
    }

    fn meet_as_one_type(self, mut other: Self, types: &Types) -> Option<Self> {
        let below = |view: &Self| view.extent == Extent::ArrayBelow;
        if !types.same(self.ty, other.ty) || below(&self) != below(&other) {
            return None;
        }
        let mut met = Self {
            extent: self.extent.max(other.extent),
            source: self.source.max(other.source),
            global: self.global.filter(|_| self.global == other.global),
            ..self
        };
        met = other.strides.into_iter().try_fold(met, |met, stride| met.stepped(types, stride))?;
        // `p[i].a[i]` steps over whole objects and as many elements of an array in them.
        let (size, step) = (types.size(self.ty), other.offset - self.offset);
        let is_walked = &mut |part, _| match types.get(part).shape {
            Shape::Array { element, .. } => step % size == step / size * types.size(element),
            _ => false,
        };
        if met.extent != Extent::One
            && (1..step).contains(&size)
            && !types.is_open_ended(self.ty)
            && types.any_at(self.ty, self.offset, false, is_walked)
        {
            (met.extent, other.offset) = (met.extent.max(Extent::Array), self.offset + step % size);
        }
        let distance = self.offset.abs_diff(other.offset);
        met = met.stepped(types, distance)?;
        // Two members of one object are no array, however their distance divides.
        if distance != 0 && met.strides != [0; 2] && !distance.is_multiple_of(types.get(self.ty).size) {
            let first = met.within_element(types).offset;
            let holds_both = |array: &InnerArray| {
                let element = types.size(array.element);
                let end = array.count.map_or(i64::MAX, |count| array.start + (count as i64 + 1) * element);
                (array.start - element..end).contains(&(first + other.offset - self.offset))
            };
            types.arrays_at(self.ty, first, distance).iter().any(holds_both).then_some(())?;
        }
        Some(met.within_element(types))
    }

    /// The outermost record or pointer that both views point into at the same offset.
    fn meet_inside(self, other: Self, types: &Types) -> Option<Self> {
        let (one, other) = (self.locate(types)?.view, other.locate(types)?.view);
        let mut met = None;
        types.any_at(one.ty, one.offset, false, &mut |part, offset| {
            let telling = types.is_record(part)
                || types.is_scalar(part, ScalarKind::Pointer)
                || part == one.ty
                || part == other.ty;
            if telling
                && types.any_at(other.ty, other.offset, false, &mut |found, at| at == offset && types.same(found, part))
            {
                let extent = [one, other]
                    .iter()
                    .find(|view| view.ty == part)
                    .map_or(Extent::One, |view| view.extent.min(Extent::Unknown));
                met = Some(Self::new(part, offset, extent, one.source.max(other.source)));
            }
            met.is_some()
        });
        met
    }
}

/// Adds a view to a set in which no two are alike.
pub(super) fn insert(views: &mut Vec<View>, view: View) {
    match views.iter_mut().find(|known| known.is_like(&view)) {
        Some(known) => known.absorb(&view),
        None => views.push(view),
    }
}
