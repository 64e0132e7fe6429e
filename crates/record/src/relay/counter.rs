//! The recorder's counters. They are of the agent's two kinds, and have its limits.

use super::lattices::Lattices;
use super::points::Points;
use memops_wire::{self as wire, ClassKind, LargeAccess, OFFSET_BITS, Slot, SmallAccess};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Default)]
pub struct Counter {
    points: Points,
    lattices: Lattices,
    beyond_points: FxHashMap<u64, u64>,
    /// The cells of static data that have been reached, and those of them that nobody has asked for.
    statics: FxHashSet<u64>,
    pub new_statics: Vec<u64>,
    /// By class.
    kinds: Vec<Kind>,
    left: Vec<SmallAccess>,
}

#[derive(Clone, Default)]
pub struct Counted {
    pub points: Vec<Slot>,
    pub lattices: Lattices,
    /// By the key of a slot.
    beyond_points: FxHashMap<u64, u64>,
}

impl Counted {
    /// For the histograms: the accesses to small blocks that went to lattices.
    pub fn beyond_points(&self) -> impl Iterator<Item = Slot> {
        self.beyond_points.iter().map(|(&key, &accesses)| Slot { key, accesses, ..Slot::default() })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Static,
    /// Even one that has an extent, because of its alignment, is counted by exact offset.
    SmallBlock,
    /// Its offsets mean nothing.
    Folded,
    Other,
}

pub(super) fn class_of(cell: u64) -> u32 {
    (cell >> OFFSET_BITS) as u32
}

impl Counter {
    pub fn finish(self) -> Counted {
        Counted { points: self.points.into_slots(), lattices: self.lattices, beyond_points: self.beyond_points }
    }

    pub fn known_classes(&self) -> u32 {
        self.kinds.len() as u32
    }

    /// Takes the number of sites, and the classes that follow the known ones. An access that names another is none.
    pub fn learn(&mut self, sites: u64, classes: impl Iterator<Item = wire::Class>) {
        self.lattices.admit_sites(sites);
        self.kinds.extend(classes.map(|class| match ClassKind::from_number(class.kind) {
            Some(ClassKind::Static) => Kind::Static,
            Some(ClassKind::Heap | ClassKind::MixedHeap) if class.value <= wire::SMALL_BYTES => Kind::SmallBlock,
            Some(ClassKind::Stack | ClassKind::Ignored) => Kind::Folded,
            _ => Kind::Other,
        }));
    }

    fn kind(&self, site: u32, cell: u64) -> Option<Kind> {
        self.kinds.get(class_of(cell) as usize).copied().filter(|_| self.lattices.has_site(site))
    }

    pub fn add_large(&mut self, mut accesses: &[LargeAccess]) {
        while let [access, rest @ ..] = self.lattices.add_to_last(accesses) {
            match self.kind(access.site(), access.cell) {
                Some(Kind::SmallBlock) => {
                    let cell = class_of(access.cell) << wire::SMALL_BITS | (access.cell % wire::SMALL_BYTES) as u32;
                    let key = u64::from(access.site()) << 32 | u64::from(cell.wrapping_add(1));
                    self.add_slot(SmallAccess::new(key, access.l1_misses.into(), access.ll_misses.into()).slot());
                }
                Some(Kind::Folded) => self.lattices.add_without_offset(access),
                Some(kind) if self.lattices.add(access) && kind == Kind::Static => self.note_static(access.cell),
                _ => {}
            }
            accesses = rest;
        }
    }

    pub fn add_small(&mut self, accesses: &[SmallAccess]) {
        let mut left = std::mem::take(&mut self.left);
        self.points.add_at_home(accesses, &mut left);
        left.iter().for_each(|access| self.add_slot(access.slot()));
        self.left = left;
    }

    #[inline(never)]
    fn add_slot(&mut self, slot: Slot) {
        let wire::Point { cell, site, .. } = slot.point();
        let Some(kind) = self.kind(site, cell) else { return };
        match self.points.add(slot, kind == Kind::Static) {
            Some(true) if kind == Kind::Static => self.note_static(cell),
            Some(_) => {}
            None => {
                let (l1_misses, ll_misses) = (slot.l1_misses as u8, slot.ll_misses as u8);
                self.lattices.add_beyond_points(LargeAccess { l1_misses, ll_misses, ..LargeAccess::new(site, cell) });
                if kind != Kind::Static {
                    *self.beyond_points.entry(slot.key).or_default() += 1;
                }
            }
        }
    }

    fn note_static(&mut self, cell: u64) {
        self.new_statics.extend(self.statics.insert(cell).then_some(cell));
    }
}
