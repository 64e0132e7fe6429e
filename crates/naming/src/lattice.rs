//! Arithmetic on evenly spaced offsets.

use crate::types::{Shape, Ty};
use memops_observed::Offsets;
use smallvec::{SmallVec, smallvec};

pub(crate) type Points = SmallVec<[u64; 4]>;

/// The most offsets that are tried one by one to stand for a strided tally.
const MOST_POINTS: u64 = 512;

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The same offsets, counted from `origin`. `None` when one lies before it.
pub(crate) fn from_origin(offsets: Offsets, origin: u64) -> Option<Offsets> {
    Some(Offsets { first: offsets.first.checked_sub(origin)?, last: offsets.last.checked_sub(origin)?, ..offsets })
}

/// The fewest evenly spaced offsets that include both.
pub(crate) fn hull(a: Offsets, b: Offsets) -> Offsets {
    let stride = gcd(gcd(a.stride, b.stride), a.first.abs_diff(b.first));
    Offsets { first: a.first.min(b.first), last: a.last.max(b.last), stride }
}

/// Whether one of `offsets` may lie within `size` bytes from one of `bases`.
pub(crate) fn may_fall_in(offsets: Offsets, bases: Offsets, size: u64) -> bool {
    if offsets.last < bases.first || offsets.first >= bases.last.saturating_add(size) {
        return false;
    }
    let period = gcd(offsets.stride, bases.stride);
    match offsets.first.checked_sub(bases.first) {
        _ if period <= size => true,
        Some(distance) => distance % period < size,
        None => (period - (bases.first - offsets.first) % period) % period < size,
    }
}

/// A few of `offsets`, with both ends, such that each of the others is in the same member of `ty` as one of these.
pub(crate) fn representatives(ty: Ty, offsets: Offsets) -> Option<Points> {
    if offsets.stride == 0 || ty.scalar_kind().is_some() {
        return Some(ends(offsets));
    }
    if let Shape::Array { element, .. } = ty.shape {
        return repeated_representatives(element, element.size, offsets);
    }
    let holder = ty.fields().iter().find(|field| {
        field.offset <= offsets.first
            && (offsets.last < field.bytes().end || ty.tail().is_some() && field.ty.tail().is_some())
    });
    match holder {
        Some(field) => shifted(field.ty, offsets, field.offset),
        None => leading(offsets, u64::MAX),
    }
}

/// As [`representatives`], for elements that lie `pitch` bytes apart.
pub(crate) fn repeated_representatives(element: Ty, pitch: u64, offsets: Offsets) -> Option<Points> {
    let index = offsets.first.checked_div(pitch)?;
    if index == offsets.last / pitch {
        return shifted(element, offsets, index * pitch);
    }
    leading(offsets, pitch / gcd(pitch, offsets.stride))
}

fn shifted(ty: Ty, offsets: Offsets, origin: u64) -> Option<Points> {
    let mut points = representatives(ty, from_origin(offsets, origin)?)?;
    points.iter_mut().for_each(|point| *point += origin);
    Some(points)
}

/// The first `count` offsets and the last.
fn leading(offsets: Offsets, count: u64) -> Option<Points> {
    let count = count.min((offsets.last - offsets.first).checked_div(offsets.stride)?);
    let points = (0..count).map(|index| offsets.first + index * offsets.stride);
    (count <= MOST_POINTS).then(|| points.chain([offsets.last]).collect())
}

fn ends(offsets: Offsets) -> Points {
    if offsets.first == offsets.last { smallvec![offsets.first] } else { smallvec![offsets.first, offsets.last] }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_small() -> impl Iterator<Item = (Offsets, Vec<u64>)> + Clone {
        let shapes = [(0, 1), (1, 5), (3, 2), (4, 4), (6, 3), (8, 3)];
        (0..9).flat_map(move |first| {
            shapes.into_iter().map(move |(stride, count)| {
                let points: Vec<_> = (0..count).map(|index| first + index * stride).collect();
                (Offsets { first, last: points[points.len() - 1], stride }, points)
            })
        })
    }

    #[test]
    fn a_hull_holds_every_offset_of_both() {
        for ((a, own), (b, other)) in all_small().flat_map(|a| all_small().map(move |b| (a.clone(), b))) {
            let both = hull(a, b);
            assert!(own.iter().chain(&other).all(|&point| may_fall_in(Offsets::single(point), both, 1)), "{a:?} {b:?}");
        }
    }

    #[test]
    fn no_overlap_is_missed_and_a_single_offset_is_judged_exactly() {
        for ((offsets, points), (bases, starts)) in all_small().flat_map(|a| all_small().map(move |b| (a.clone(), b))) {
            for size in 1..5 {
                let overlaps =
                    points.iter().any(|point| starts.iter().any(|&start| (start..start + size).contains(point)));
                let answer = may_fall_in(offsets, bases, size);
                assert!(answer == overlaps || answer && offsets.stride != 0, "{offsets:?} {bases:?} {size}");
            }
        }
    }
}
