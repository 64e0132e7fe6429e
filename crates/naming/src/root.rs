//! One outermost type in an object, and the offsets at which it lies.

use crate::claim::{Claim, Embedding};
use crate::lattice::{Points, from_origin, may_fall_in, repeated_representatives, representatives};
use crate::members::{Beyond, Hints, Path, Paths, any_leaf, touched};
use crate::types::Ty;
use memops_observed::Offsets;
use smallvec::smallvec;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Root {
    pub ty: Ty,
    /// Where objects of the type start.
    pub bases: Offsets,
    /// How many accesses speak for it.
    pub weight: u64,
    /// The type's flexible array runs on to the end of the block.
    pub open: bool,
}

impl Root {
    pub fn new(ty: Ty, bases: Offsets, weight: u64) -> Self {
        Self { ty, bases, weight, open: bases.stride == 0 && ty.tail().is_some() }
    }

    /// When the objects would overlap, they are scattered as in a pool, and only their range is known.
    pub fn is_regular(&self) -> bool {
        self.bases.stride == 0 || self.bases.stride >= self.ty.size
    }

    pub fn is_array(&self) -> bool {
        self.bases.stride == self.ty.size
    }

    pub fn instances(&self) -> u64 {
        (self.bases.last - self.bases.first).checked_div(self.bases.stride).unwrap_or(0) + 1
    }

    fn extent(&self) -> u64 {
        if self.open { u64::MAX } else { self.ty.size }
    }

    pub fn may_hold(&self, offsets: Offsets) -> bool {
        may_fall_in(offsets, self.bases, self.extent())
    }

    /// Whether the offsets lie between the start of the first object and the end of the last.
    pub fn spans(&self, offsets: Offsets) -> bool {
        self.bases.first <= offsets.first && offsets.last < self.bases.last.saturating_add(self.extent())
    }

    /// Offsets in the type that stand for all of `offsets`, starting with the first and ending with the last.
    pub fn points(&self, offsets: Offsets) -> Option<Points> {
        let [first, _] = self.end_points(offsets)?;
        if offsets.first == offsets.last {
            return Some(smallvec![first]);
        }
        let offsets = from_origin(offsets, self.bases.first)?;
        let points = match self.bases.stride {
            0 => return representatives(self.ty, offsets),
            pitch => repeated_representatives(self.ty, pitch, offsets)?,
        };
        Some(points.into_iter().map(|point| point % self.bases.stride).collect())
    }

    /// The offsets in the type of the first and the last of `offsets`, which are known to be touched.
    fn end_points(&self, offsets: Offsets) -> Option<[u64; 2]> {
        let fold = |offset: u64| offset.checked_rem(self.bases.stride).unwrap_or(offset);
        let offsets = from_origin(offsets, self.bases.first).filter(|_| self.is_regular() && self.spans(offsets))?;
        let first = fold(offsets.first);
        Some([first, if offsets.last == offsets.first { first } else { fold(offsets.last) }])
    }

    fn holds_at_ends(&self, offsets: Offsets, test: impl Fn(u64) -> bool) -> bool {
        self.end_points(offsets).is_some_and(|[first, last]| test(first) && (last == first || test(last)))
    }

    pub fn touched(&self, point: u64, width: u64, hints: Hints) -> Paths {
        let beyond = match self.open {
            true => Beyond::Tail,
            false if self.is_array() && self.ty.size != 0 => Beyond::Neighbour,
            false => Beyond::Nothing,
        };
        touched(self.ty, point, width, beyond, hints)
    }

    /// The members that an access overlaps, if they are the same at each of its offsets.
    pub fn members(&self, offsets: Offsets, width: u64, hints: Hints) -> Option<Paths> {
        let points = self.points(offsets)?;
        let first = self.touched(points[0], width, hints);
        let is_same = |other: Paths| other.len() == first.len() && other.iter().all(|p| first.contains(p));
        points[1..].iter().all(|&point| is_same(self.touched(point, width, hints))).then_some(first)
    }

    /// The member that code walks in each element of an array, which gives offsets with no telling stride.
    ///
    /// Both the lowest and the highest are in that member, and it is an array of values as wide as the access.
    pub fn walked_member(&self, offsets: Offsets, width: u64, hints: Hints) -> Option<Paths> {
        let [first, last] = self.end_points(offsets).filter(|_| offsets.first != offsets.last)?;
        let paths = self.touched(first, width, hints);
        let [path] = &paths[..] else { return None };
        let mut repeats = false;
        let leaf = path.iter().try_fold(self.ty, |record, &index| {
            let ty = record.element().fields().get(index as usize)?.ty;
            repeats |= ty.element() != ty;
            Some(ty)
        })?;
        (repeats && leaf.element().size == width && self.touched(last, width, hints) == paths).then_some(paths)
    }

    /// Whether a member that passes `test` lies at both ends of `offsets`.
    pub fn has_leaf(&self, offsets: Offsets, test: &dyn Fn(Ty, u64) -> bool) -> bool {
        self.holds_at_ends(offsets, |point| point < self.extent() && any_leaf(self.ty, point, self.open, test))
    }

    /// Whether the claimed record is part of this type at both ends of `offsets`.
    pub fn encloses(&self, claim: &Claim, offsets: Offsets) -> bool {
        self.holds_at_ends(offsets, |point| claim.embedding(self.ty, point, self.open) != Embedding::Absent)
    }

    /// The way to the claimed record, if it is the same wherever among `offsets` the claim can hold, and one such
    /// offset in the type.
    pub fn route_to(&self, claim: &Claim, offsets: Offsets) -> Option<(Path, u64)> {
        let points = self.points(offsets)?;
        let Embedding::At(route) = claim.embedding(self.ty, points[0], self.open) else { return None };
        let agrees = points.iter().enumerate().skip(1).all(|(index, &point)| {
            match claim.embedding(self.ty, point, self.open) {
                Embedding::At(other) => other == route,
                // Only the two ends were surely touched. Between the objects, the type may well stand alone.
                Embedding::Absent => index + 1 < points.len() && point < self.extent(),
                Embedding::Ambiguous => false,
            }
        });
        agrees.then_some((route, points[0]))
    }
}
