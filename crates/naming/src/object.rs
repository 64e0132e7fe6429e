//! Object evidence: what the typed instructions that touch a class of heap blocks reveal about its layout.

use crate::claim::Claim;
use crate::lattice::{from_origin, hull};
use crate::members::is_whole_scalar;
use crate::root::Root;
use crate::types::Ty;
use memops_debuginfo::{ScalarKind, Source};
use memops_observed::{Offsets, Tally};
use memops_profile::{BlockStats, Counts, Language};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::hash::Hash;

/// A block with more outermost types than this is a pool, in which one object says nothing about the next.
const MOST_ROOTS: usize = 24;

/// The outermost types in the blocks of one class. Where two overlap, the blocks differ or are reused.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object {
    pub records: Vec<Root>,
    pub scalars: Vec<Root>,
    pub is_pool: bool,
    /// The record that the allocating code takes the block for.
    pub allocated_as: Option<Ty>,
    min_size: u64,
    /// By record, a bit for each record that it [`hosts`].
    guests: Vec<u32>,
}

/// Collects where typed instructions see their types.
pub(crate) struct Survey<'a> {
    stats: &'a BlockStats,
    sightings: FxHashMap<Ty, Sightings>,
    allocated_as: Option<Ty>,
}

#[derive(Default)]
struct Sightings {
    /// The weight of each set of bases.
    bases: FxHashMap<Offsets, u64>,
    /// Bases that hold only if nothing better is known, with their weight.
    guessed: Option<(Offsets, u64)>,
    in_array: bool,
}

impl<'a> Survey<'a> {
    pub fn new(stats: &'a BlockStats) -> Self {
        Self { stats, sightings: FxHashMap::default(), allocated_as: None }
    }

    pub fn add_allocation(&mut self, ty: Ty, base: u64, in_array: bool) {
        if base.saturating_add(ty.least_size()) > self.stats.max_size || ty.rank().0 == 0 {
            return;
        }
        let sightings = self.sightings.entry(ty).or_default();
        sightings.in_array |= in_array || !ty.is_record();
        if ty.is_record() {
            *sightings.bases.entry(Offsets::single(base)).or_default() += 1;
            self.allocated_as = Some(ty);
        } else {
            sightings.guess(Offsets::single(base), 1);
        }
    }

    pub fn add(&mut self, claim: &Claim, tally: &Tally) {
        let weight = weight(&tally.counts).max(1);
        let sightings = self.sightings.entry(claim.ty).or_default();
        sightings.in_array |= claim.in_array;
        if claim.is_untyped() && tally.max_width != claim.ty.size {
            // A copy through a `char *` says nothing against a struct.
            sightings.guess(
                Offsets { last: tally.offsets.last + tally.min_width.max(1) - 1, stride: 1, ..tally.offsets },
                weight,
            );
        } else if claim.index.is_none() {
            if let Some(bases) = from_origin(tally.offsets, claim.offset) {
                *sightings.bases.entry(bases).or_default() += weight;
            }
        } else if let Some(bases) = indexed_bases(claim, tally.offsets, self.stats) {
            sightings.guess(bases, weight);
        }
    }

    /// The object with no types yet, and the sightings, largest type first.
    fn sorted(&mut self) -> (Object, Vec<(Ty, Sightings)>) {
        let mut types: Vec<_> = self.sightings.drain().collect();
        types.sort_by_key(|(ty, _)| Reverse((ty.is_record(), ty.rank())));
        (Object { min_size: self.stats.min_size, allocated_as: self.allocated_as, ..Object::default() }, types)
    }

    /// The layout, with nothing concluded from the size.
    pub fn finish_as_seen(mut self) -> Object {
        let (empty, types) = self.sorted();
        empty.with(&types)
    }

    pub fn finish(mut self) -> Object {
        let (empty, types) = self.sorted();
        // When one type explains all that was seen, and the block is an array of it, that holds to the block's end.
        if let Some(array) = whole_array(&types, self.stats) {
            let object = Object { records: vec![array], ..empty.clone() }.with(&types);
            if object.records.len() == 1 && object.scalars.is_empty() {
                return object;
            }
        }
        let mut object = empty.with(&types);
        if let ([], [only], false) = (object.records.as_slice(), object.scalars.as_mut_slice(), object.is_pool)
            && (only.bases.stride != 0 || types.iter().any(|(_, sightings)| sightings.in_array))
        {
            only.bases = filling(only.ty, only.bases.first % only.ty.size, self.stats).unwrap_or(only.bases);
        }
        object
    }
}

impl Sightings {
    fn guess(&mut self, bases: Offsets, weight: u64) {
        self.guessed = Some(self.guessed.map_or((bases, weight), |(old, sum)| (hull(old, bases), sum + weight)));
    }

    fn hull(&self) -> Option<Offsets> {
        self.bases.keys().copied().reduce(hull).or(self.guessed.map(|(bases, _)| bases))
    }
}

/// The accesses, or the samples.
pub(crate) fn weight(counts: &Counts) -> u64 {
    counts.reads.saturating_add(counts.writes).max(counts.samples)
}

/// An indexed access does not tell where its object starts. The block's size may.
fn indexed_bases(claim: &Claim, offsets: Offsets, stats: &BlockStats) -> Option<Offsets> {
    if claim.index?.count.is_none() {
        return (claim.allows(offsets.first) && claim.allows(offsets.last)).then_some(Offsets::single(0));
    }
    let size = claim.ty.size;
    let base = |offset: u64| claim.allows(offset % size).then_some(offset - offset % size);
    filling(claim.ty, 0, stats)?;
    let (first, last) = (base(offsets.first)?, base(offsets.last)?);
    Some(Offsets { first, last, stride: if first == last { 0 } else { size } })
}

/// The bases of an array of `ty` from `first` to the end of the block, if the sizes of the blocks allow one.
fn filling(ty: Ty, first: u64, stats: &BlockStats) -> Option<Offsets> {
    let fills = |size: u64| size.checked_sub(first).and_then(|rest| rest.checked_rem(ty.size)) == Some(0);
    let last = stats.max_size.checked_sub(ty.size).filter(|&last| last >= first)?;
    (fills(stats.min_size) && fills(stats.max_size)).then_some(Offsets { first, last, stride: ty.size })
}

/// The array that fills the block, if the largest type was seen to repeat.
fn whole_array(types: &[(Ty, Sightings)], stats: &BlockStats) -> Option<Root> {
    let ((ty, sightings), smaller) = types.split_first()?;
    // Rust's hash table keeps its control bytes behind an array of pairs.
    let may_be_table = ty.language == Language::Rust && ty.name.starts_with('(');
    if !ty.is_record() || ty.size == 0 || ty.tail().is_some() || may_be_table {
        return None;
    }
    let seen = sightings.hull()?;
    let part_repeats = |(part, sightings): &(Ty, Sightings)| {
        part.size < ty.size && sightings.hull().is_some_and(|bases| bases.stride == ty.size)
    };
    let repeats = sightings.in_array || seen.stride != 0 || smaller.iter().any(part_repeats);
    // A header, such as the count that `new[]` keeps, is shorter than an element.
    let bases = filling(*ty, seen.first % ty.size, stats).filter(|bases| bases.first != bases.last)?;
    (repeats && seen.stride.is_multiple_of(ty.size)).then(|| Root::new(*ty, bases, 0))
}

impl Object {
    /// Adds, largest type first, what is not part of a larger one.
    fn with(mut self, types: &[(Ty, Sightings)]) -> Self {
        for (ty, sightings) in types {
            let use_guess = if ty.is_record() { sightings.bases.is_empty() } else { self.records.is_empty() };
            let seen = sightings.bases.iter().map(|(&bases, &weight)| (bases, weight));
            let outermost = (seen.chain(sightings.guessed.filter(|_| use_guess)))
                .filter(|&(bases, weight)| !self.absorb(*ty, bases, weight))
                .reduce(|a, b| (hull(a.0, b.0), a.1 + b.1));
            let Some((bases, weight)) = outermost else { continue };
            if ty.is_record() { &mut self.records } else { &mut self.scalars }.push(Root::new(*ty, bases, weight));
            if self.records.len() > MOST_ROOTS {
                return Self { is_pool: true, ..Self::default() };
            }
        }
        self.is_pool = self.records.iter().any(|root| !root.is_regular());
        self.guests = self.records.iter().map(|host| self.records_where(|guest| hosts(host, guest))).collect();
        self
    }

    /// Credits a sighting to the records that it is part of, and tells whether there is one.
    fn absorb(&mut self, ty: Ty, bases: Offsets, weight: u64) -> bool {
        // A type is sought by its first member's byte, since its own first byte may be padding.
        let lead = ty.fields().iter().find(|field| field.ty.size != 0).map_or(0, |field| field.bytes().start);
        let claim = Claim::new(ty, lead, Source::Variable);
        let offsets = Offsets { first: bases.first + lead, last: bases.last + lead, ..bases };
        let mut absorbed = false;
        for root in &mut self.records {
            let is_part = match ty.is_record() {
                true => {
                    root.encloses(&claim, offsets) && (root.ty.is_same(ty) || is_in_every_block(root, self.min_size))
                }
                false => root.has_leaf(offsets, &|leaf, offset| holds_scalar(leaf, offset, ty)),
            };
            if is_part {
                root.weight += weight;
                absorbed = true;
            }
        }
        absorbed
    }

    /// The records that may hold these bytes, less those that only lend raw storage to another of them.
    pub fn records_at(&self, offsets: Offsets) -> SmallVec<[&Root; 4]> {
        let (found, mut roots) = (self.records_where(|root| root.may_hold(offsets)), SmallVec::new());
        for (index, root) in self.records.iter().enumerate() {
            if found >> index & 1 != 0 && self.guests.get(index).is_none_or(|guests| guests & found == 0) {
                roots.push(root);
            }
        }
        roots
    }

    /// A bit for each.
    #[inline]
    fn records_where(&self, test: impl Fn(&Root) -> bool) -> u32 {
        const { assert!(MOST_ROOTS < u32::BITS as usize) };
        self.records.iter().rev().fold(0, |bits, root| bits << 1 | u32::from(test(root)))
    }

    /// Whether the smallest block has room for the record. If not, a part of it may stand alone there.
    pub fn is_certain(&self, root: &Root) -> bool {
        is_in_every_block(root, self.min_size)
    }

    /// All that the name of an access can depend on. Of the weights, only their order matters.
    pub fn outline(&self) -> impl Hash + Eq + use<> {
        let outline = |roots: &[Root]| -> Vec<_> {
            let rank = |root: &Root| roots.iter().filter(|other| other.weight < root.weight).count();
            roots.iter().map(|root| (root.ty, root.bases, root.open, self.is_certain(root), rank(root))).collect()
        };
        (self.is_pool, outline(&self.records), outline(&self.scalars))
    }

    /// The record that the blocks start with, or the scalar that they hold. `None` when the blocks differ.
    pub fn main_root(&self) -> Option<&Root> {
        if self.is_pool {
            return None;
        }
        let Some(first) = self.records.iter().min_by_key(|root| root.bases.first) else {
            let total: u64 = self.scalars.iter().map(|root| root.weight).sum();
            return self.scalars.iter().find(|root| root.weight > total - total / 4 || self.scalars.len() == 1);
        };
        let is_rival = |other: &Root| other.ty != first.ty && first.may_hold(other.bases) && !hosts(first, other);
        match self.records.iter().any(is_rival) {
            false => Some(first),
            true => self.records.iter().find(|root| Some(root.ty) == self.allocated_as && self.is_most_seen(root)),
        }
    }

    fn is_most_seen(&self, root: &Root) -> bool {
        self.records.iter().all(|other| other.weight <= root.weight)
    }

    pub fn is_blank(&self) -> bool {
        self.records.is_empty() && self.scalars.is_empty() && !self.is_pool
    }

    /// The array that is all that the blocks hold.
    pub fn filling_array(&self, stats: &BlockStats) -> Option<Root> {
        let root = self.main_root().filter(|_| self.records.len() + self.scalars.len() == 1)?;
        (filling(root.ty, root.bases.first, stats) == Some(root.bases)).then_some(*root)
    }

    /// The layout of a class of which nothing was seen, given another size of the same stack that holds an array.
    pub fn resized(array: &Root, stats: &BlockStats) -> Option<Self> {
        let root = Root::new(array.ty, filling(array.ty, array.bases.first, stats)?, 0);
        let (records, scalars) = if root.ty.is_record() { (vec![root], Vec::new()) } else { (Vec::new(), vec![root]) };
        Some(Self { records, scalars, min_size: stats.min_size, ..Self::default() })
    }
}

fn is_in_every_block(root: &Root, min_size: u64) -> bool {
    root.bases.stride != 0 || root.bases.first.saturating_add(root.ty.least_size()) <= min_size
}

/// Whether `guest` starts in raw storage of `host`, or after its last fixed member, where its flexible array must end.
pub(crate) fn hosts(host: &Root, guest: &Root) -> bool {
    let is_behind = host.open && guest.bases.first >= host.bases.first.saturating_add(host.ty.least_size());
    host.ty != guest.ty
        && (host.bases.first < guest.bases.first || host.ty.rank() > guest.ty.rank())
        && (is_behind || host.has_leaf(Offsets::single(guest.bases.first), &|leaf, _| leaf.is_raw()))
}

/// Whether a pointer to `scalar` can point to this offset of a member.
pub(crate) fn holds_scalar(leaf: Ty, offset: u64, scalar: Ty) -> bool {
    let is_float = |ty: Ty| ty.scalar_kind() == Some(ScalarKind::Float);
    leaf.is_raw() || is_whole_scalar(leaf, offset, scalar.size) && is_float(leaf) == is_float(scalar)
}
