//! Exact counts by offset, for small objects.
//!
//! A site that walks an array would need a point for each element of each class. So past a few points, its counts go
//! to a lattice, which keeps what naming needs, and to the class's planes, which keep the histogram exact.

use super::{Access, Counters, add, class_of, groups};
use crate::{Map, arch, new_map, segment};
use core::sync::atomic::Ordering::Relaxed;
use hashbrown::HashTable;
use hashbrown::hash_map::Entry;
use memops_wire::{self as wire, ClassKind, Counts, Loss, PLANE_BYTES, Plane, Point};

/// How many points one site may have in one class: on the heap, in static data, and once the process has many.
const HEAP_POINTS: u32 = 64;
const STATIC_POINTS: u32 = 1024;
const SCARCE_POINTS: u32 = 8;
const MANY_POINTS: u64 = 400_000;

pub struct Points {
    /// The hash of a point's cell, site and width, and its offset in the segment. Growing reads no point.
    points: HashTable<(u32, u32)>,
    /// By site and class.
    made: Map<(u32, u32), u32>,
    planes: Map<u64, &'static mut Plane>,
}

impl Points {
    pub fn new() -> Self {
        Self { points: HashTable::new(), made: new_map(), planes: new_map() }
    }

    fn find(&self, like: &Point) -> Option<&'static mut Point> {
        // SAFETY: the table holds the offsets of this thread's points.
        let at = |offset| unsafe { segment::at::<Point>(offset) };
        let (key, wanted) = (|point: &Point| (point.cell, point.site, point.width), hash(like));
        let found = self.points.find(spread(wanted), |&(hash, offset)| hash == wanted && key(at(offset)) == key(like));
        found.map(|&(_, offset)| at(offset))
    }

    /// Starts to fetch what adding to such a point needs.
    pub fn prefetch(&self, like: &Point) {
        core::hint::black_box((self.find(like), self.made.get(&(like.site, class_of(like.cell)))));
    }

    /// The site's point at a cell, unless it has too many in that class.
    pub fn point(&mut self, access: Access, cell: u64, width: u64) -> Option<&mut Point> {
        // A site with one width needs no help to tell its points apart.
        let (site, width) = (access.site, if access.width == 0 { width.min(u32::MAX.into()) as u32 } else { 0 });
        let new = Point { cell, site, width, counts: Counts::default() };
        if let Some(point) = self.find(&new) {
            return Some(point);
        }
        let points = &segment::tables().points;
        let allowed = match is_static(cell) {
            _ if points.len.load(Relaxed) > MANY_POINTS => SCARCE_POINTS,
            true => STATIC_POINTS,
            false => HEAP_POINTS,
        };
        let made = Some(self.made.entry((access.site, class_of(cell))).or_default()).filter(|made| **made < allowed)?;
        let (_, point) = segment::append(points, new)?;
        *made += 1;
        self.points.insert_unique(spread(hash(&new)), (hash(&new), segment::offset_of(point)), |entry| spread(entry.0));
        Some(point)
    }

    /// Adds accesses to the histogram of the cell's class.
    pub fn add_to_planes(&mut self, access: Access, cell: u64, width: u64, accesses: u64) {
        for (part, distance) in groups::parts(access) {
            let width = if part.width == 0 { width } else { part.width.into() };
            self.add_steps(cell + distance, width, part.direction, accesses);
        }
    }

    fn add_steps(&mut self, cell: u64, width: u64, direction: u8, accesses: u64) {
        for (cell, step) in [(cell, accesses), (cell + width, accesses.wrapping_neg())] {
            let Some(plane) = self.plane(cell - cell % PLANE_BYTES) else { return segment::report(Loss::Histogram) };
            for (sum, bit) in plane.steps[(cell % PLANE_BYTES) as usize].iter_mut().zip([wire::READS, wire::WRITES]) {
                *sum = sum.wrapping_add(if direction & bit != 0 { step } else { 0 });
            }
        }
    }

    fn plane(&mut self, cell: u64) -> Option<&mut Plane> {
        match self.planes.entry(cell) {
            Entry::Occupied(entry) => Some(entry.into_mut()),
            Entry::Vacant(entry) => {
                let (_, planes) = segment::append_many(&segment::tables().planes, 1, |planes| planes[0].cell = cell)?;
                Some(entry.insert(&mut planes[0]))
            }
        }
    }
}

fn hash(point: &Point) -> u32 {
    arch::hash(point.cell ^ u64::from(arch::hash(u64::from(point.site) << 32 | u64::from(point.width))) << 8)
}

/// The table takes bits from both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn is_static(cell: u64) -> bool {
    segment::get(&segment::tables().classes, class_of(cell)).kind == ClassKind::Static as u32
}

impl Counters {
    #[inline(never)]
    pub(super) fn add_point(&mut self, access: Access, cell: u64, width: u64, counts: Counts) {
        if let Some(point) = self.points.point(access, cell, width) {
            return add(&mut point.counts, counts);
        }
        self.lattices.add(access, cell, width, counts, 0);
        if !is_static(cell) {
            self.points.add_to_planes(access, cell, width, counts.accesses);
        }
    }
}
