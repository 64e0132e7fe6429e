//! The recorder's counters. They are of the agent's two kinds, and have its limits.

use super::lattices::Lattices;
use super::points::{Points, slot_of};
use super::{CHUNK, Chunk};
use memops_wire::{self as wire, ClassKind, Loss, Relayed, Slot, Tables, class_of};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;

/// This many take about the memory of one of the agent's planes.
const OFFSETS_PER_PLANE: usize = 24;

#[derive(Clone)]
pub struct Counter {
    points: Points,
    lattices: Lattices,
    beyond_points: FxHashMap<u64, u64>,
    most_beyond_points: usize,
    losses: u32,
    /// By site, the first that has its width and direction, and so its effect on a histogram. And the same by those.
    first_alike: Vec<u32>,
    first_sites: FxHashMap<(u16, u8), u32>,
    /// The cells of static data that have been reached, and those of them that nobody has asked for.
    statics: FxHashSet<u64>,
    pub new_statics: Vec<u64>,
    /// By class.
    kinds: Vec<Kind>,
}

#[derive(Clone, Default)]
pub struct Counted {
    pub points: Vec<Slot>,
    pub lattices: Lattices,
    /// Bits of [`Loss`].
    pub losses: u32,
    /// By the key of a slot.
    beyond_points: FxHashMap<u64, u64>,
}

impl Counted {
    /// For the histograms: the accesses to small blocks that went to lattices, each by some site of its width and direction.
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

impl Counter {
    /// Its limits follow those of the agent's tables, which are smaller when address space is.
    pub fn new(layout: &Tables) -> Self {
        let (beyond_points, first_alike, first_sites, statics, new_statics, kinds) = Default::default();
        Self {
            points: Points::new(layout.points.capacity as usize),
            lattices: Lattices::new(layout.lattices.capacity as usize),
            most_beyond_points: layout.planes.capacity as usize * OFFSETS_PER_PLANE,
            losses: 0,
            beyond_points,
            first_alike,
            first_sites,
            statics,
            new_statics,
            kinds,
        }
    }

    pub fn finish(self) -> Counted {
        let Self { points, lattices, beyond_points, losses, .. } = self;
        let losses = losses | u32::from(lattices.overflowed) << Loss::Tallies as u32;
        Counted { points: points.into_slots(), lattices, losses, beyond_points }
    }

    pub fn known_sites(&self) -> u32 {
        self.first_alike.len() as u32
    }

    pub fn known_classes(&self) -> u32 {
        self.kinds.len() as u32
    }

    /// Takes those that follow the known ones, as does the next. An access that names any other is none.
    pub fn add_sites(&mut self, sites: impl Iterator<Item = wire::Site>) {
        for (site, id) in sites.zip(self.known_sites()..) {
            self.first_alike.push(*self.first_sites.entry((site.width, site.direction)).or_insert(id));
        }
        self.lattices.admit_sites(self.first_alike.len());
    }

    pub fn add_classes(&mut self, classes: impl Iterator<Item = wire::Class>) {
        self.kinds.extend(classes.map(|class| match ClassKind::from_number(class.kind) {
            Some(ClassKind::Static) => Kind::Static,
            Some(ClassKind::Heap | ClassKind::MixedHeap) if class.value <= wire::SMALL_BYTES => Kind::SmallBlock,
            Some(ClassKind::Stack | ClassKind::Ignored) => Kind::Folded,
            _ => Kind::Other,
        }));
    }

    fn kind(&self, site: u32, cell: u64) -> Option<Kind> {
        self.kinds.get(class_of(cell) as usize).copied().filter(|_| (1..self.known_sites()).contains(&site))
    }

    /// Counts up to a chunk of accesses, given room to sort them in.
    pub fn add(&mut self, accesses: &[Relayed], room: &mut [Chunk; 2]) {
        let mut smalls = 0;
        for (index, &access) in accesses.iter().enumerate() {
            let is_small = access.cell & Relayed::SMALL != 0;
            let place = std::hint::select_unpredictable(is_small, CHUNK + smalls, index - smalls);
            room.as_flattened_mut()[place % (2 * CHUNK)] = access;
            smalls += usize::from(is_small);
        }
        let [large, small] = room;
        let small = &mut small[..smalls];
        let mut homes = self.points.expect(small);
        self.add_large(&large[..accesses.len() - smalls]);
        self.points.add_at_home(small, &mut homes).iter().for_each(|access| self.add_slot(access));
    }

    #[inline(never)]
    fn add_large(&mut self, mut accesses: &[Relayed]) {
        while let [access, rest @ ..] = self.lattices.add_to_last(accesses) {
            match self.kind(access.site(), access.cell) {
                Some(Kind::SmallBlock) => {
                    let cell = class_of(access.cell) << wire::SMALL_BITS | (access.cell % wire::SMALL_BYTES) as u32;
                    self.add_slot(&Relayed { cell: cell.wrapping_add(1).into(), ..*access });
                }
                Some(Kind::Folded) => self.lattices.add_without_offset(access),
                Some(kind) if self.lattices.add(access) && kind == Kind::Static => self.note_static(access.cell),
                _ => {}
            }
            accesses = rest;
        }
    }

    #[inline(never)]
    fn add_slot(&mut self, access: &Relayed) {
        let (slot, site, cell) = (slot_of(access), access.site(), wire::cell_of_small(access.cell as u32));
        let Some(kind) = self.kind(site, cell) else { return };
        match self.points.add(slot, kind == Kind::Static) {
            Some(true) if kind == Kind::Static => self.note_static(cell),
            Some(_) => {}
            None => {
                self.lattices.add_beyond_points(Relayed { cell, ..*access });
                if kind != Kind::Static {
                    self.add_to_histogram(site, slot.key as u32);
                }
            }
        }
    }

    fn add_to_histogram(&mut self, site: u32, small_cell: u32) {
        let has_room = self.beyond_points.len() < self.most_beyond_points;
        match self.beyond_points.entry(u64::from(self.first_alike[site as usize]) << 32 | u64::from(small_cell)) {
            Entry::Vacant(_) if !has_room => self.losses |= 1 << Loss::Histogram as u32,
            entry => *entry.or_default() += 1,
        }
    }

    fn note_static(&mut self, cell: u64) {
        self.new_statics.extend(self.statics.insert(cell).then_some(cell));
    }
}
