//! Sharing out the counts of groups among the sites that they stand for.

use super::Reader;
use memops_wire::{Counts, Lattice, Part, Point};
use rustc_hash::FxHashMap;

pub struct Groups(FxHashMap<u32, Vec<Part>>);

impl Groups {
    pub fn read(reader: &Reader) -> Self {
        let mut groups = FxHashMap::<u32, Vec<Part>>::default();
        reader.records(|tables| &tables.parts).for_each(|part| groups.entry(part.group).or_default().push(part));
        Self(groups)
    }

    /// The site, cell and counts of each part. A site that is no group is its own only part.
    fn parts(&self, site: u32, cell: u64, counts: Counts) -> impl Iterator<Item = (u32, u64, Counts)> {
        let parts = self.0.get(&site).map_or(&[][..], Vec::as_slice);
        let place = move |part: &Part| (part.site, cell.wrapping_add(part.distance.into()));
        let (site, cell) = parts.first().map_or((site, cell), place);
        let hits = Counts { accesses: counts.accesses, ..Counts::default() };
        let later = parts.iter().skip(1).filter(move |_| hits.accesses != 0).map(place);
        std::iter::once((site, cell, counts)).chain(later.map(move |(site, cell)| (site, cell, hits)))
    }

    pub fn points(&self, point: Point) -> impl Iterator<Item = Point> {
        let parts = self.parts(point.site, point.cell, point.counts);
        parts.map(move |(site, cell, counts)| Point { site, cell, counts, ..point })
    }

    pub fn lattices(&self, lattice: Lattice) -> impl Iterator<Item = Lattice> {
        let parts = self.parts(lattice.site, lattice.first, lattice.counts);
        parts.map(move |(site, first, counts)| Lattice { site, first, counts, ..lattice })
    }
}
