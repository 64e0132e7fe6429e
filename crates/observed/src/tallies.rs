//! Counts of accesses by site, class and offset.

use crate::{ClassId, Observation, SiteId};
use memops_profile::Counts;

/// The offsets `first`, `first + stride`, ... `last`. Both ends were touched; those between may have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offsets {
    pub first: u64,
    pub last: u64,
    /// Zero for a single offset.
    pub stride: u64,
}

impl Offsets {
    #[inline]
    pub fn single(offset: u64) -> Self {
        Self { first: offset, last: offset, stride: 0 }
    }
}

/// Accesses of one site to one class. Several tallies may have the same site and class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tally {
    pub site: SiteId,
    pub class: ClassId,
    pub offsets: Offsets,
    /// The fewest and the most bytes in one access. They differ only for buffers and string instructions.
    pub min_width: u64,
    pub max_width: u64,
    pub counts: Counts,
}

/// A [`Tally`] of one offset and one width with small counts, as most are, in under a third of the bytes.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub site: SiteId,
    pub class: ClassId,
    pub offset: u64,
    pub reads: u32,
    pub writes: u32,
    pub l1_misses: u32,
    pub ll_misses: u16,
    pub width: u16,
}

impl Point {
    /// `None` when a point cannot hold all that the tally says.
    #[inline]
    pub fn of(tally: &Tally) -> Option<Self> {
        let point = Self {
            site: tally.site,
            class: tally.class,
            offset: tally.offsets.first,
            reads: tally.counts.reads as u32,
            writes: tally.counts.writes as u32,
            l1_misses: tally.counts.l1_misses as u32,
            ll_misses: tally.counts.ll_misses as u16,
            width: tally.min_width as u16,
        };
        (point.tally() == *tally).then_some(point)
    }

    #[inline]
    pub fn tally(self) -> Tally {
        Tally {
            site: self.site,
            class: self.class,
            offsets: Offsets::single(self.offset),
            min_width: self.width.into(),
            max_width: self.width.into(),
            counts: Counts {
                reads: self.reads.into(),
                writes: self.writes.into(),
                l1_misses: self.l1_misses.into(),
                ll_misses: self.ll_misses.into(),
                ..Counts::default()
            },
        }
    }
}

impl Observation {
    /// The points, and then the other tallies.
    pub fn all_tallies(&self) -> impl Iterator<Item = Tally> {
        self.points.iter().map(|point| point.tally()).chain(self.tallies.iter().copied())
    }

    /// By its position in [`all_tallies`](Self::all_tallies).
    #[inline]
    pub fn tally(&self, index: u32) -> Tally {
        let index = index as usize;
        self.points.get(index).map_or_else(|| self.tallies[index - self.points.len()], |point| point.tally())
    }
}
