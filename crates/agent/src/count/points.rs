//! Exact counts by offset, for small objects.
//!
//! A site that walks an array would need a point for each element of each class. So past a few points, its counts go
//! to a lattice, which keeps what naming needs, and to the class's planes, which keep the histogram exact.

use super::{Access, Counters, add, groups, pair};
use crate::index::{Index, Key};
use crate::{Map, arch, new_map, segment};
use core::sync::atomic::Ordering::Relaxed;
use hashbrown::hash_map::Entry;
use memops_wire::{self as wire, ClassKind, Counts, Loss, PLANE_BYTES, Plane, Point, class_of};

pub struct Points {
    /// By a hash of a point's cell, site and width, its index.
    points: Index,
    /// By site and class, how many points they have.
    made: Index,
    planes: Map<u64, &'static mut Plane>,
}

impl Points {
    pub fn new() -> Self {
        Self { points: Index::new(), made: Index::new(), planes: new_map() }
    }

    fn find(&self, like: &Point) -> Option<&'static mut Point> {
        let parts = |point: &Point| (point.cell, point.site, point.width);
        self.points.find(key(like), |index| parts(at(index)) == parts(like)).map(at)
    }

    /// Starts to fetch what adding to such points needs.
    pub fn prefetch(&self, likes: impl Iterator<Item = Point> + Clone) {
        for like in likes.clone() {
            self.points.prefetch(key(&like));
            self.made.prefetch(pair(like.site, like.cell));
        }
        for index in likes.filter_map(|like| self.points.get(key(&like))) {
            arch::prefetch(&raw const at(index).counts as u64);
        }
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
        let allowed = wire::points_allowed(is_static(cell), points.len.load(Relaxed));
        let made = Some(self.made.get(pair(site, cell)).unwrap_or(0)).filter(|&made| made < allowed)?;
        let (index, point) = segment::append(points, new)?;
        self.made.set(pair(site, cell), made + 1);
        self.points.add(key(&new), index);
        Some(point)
    }

    /// Adds accesses to the histogram of the cell's class.
    pub fn add_to_planes(&mut self, access: Access, cell: u64, width: u64, accesses: u64) {
        for (part, distance) in groups::parts(Access::of_site(access.site)) {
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

fn at(index: u32) -> &'static mut Point {
    // SAFETY: a thread's index has only its own points.
    unsafe { &mut *segment::start_of(&segment::tables().points).add(index as usize) }
}

fn key(point: &Point) -> Key {
    let site = u64::from(point.site) << 32 | u64::from(point.width);
    Key::of(arch::hash(point.cell ^ u64::from(arch::hash(site)) << 8).into())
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
