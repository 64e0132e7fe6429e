//! Counts by range and stride.
//!
//! A site's first few offsets in a class each get a lattice of their own. After those, one takes the rest, with the
//! greatest stride that fits them all.

use super::push;
use memops_wire::{self as wire, Counts, OFFSET_BITS, Relayed, SINGLE_OFFSETS, class_of};
use rustc_hash::FxHashMap;
use zerocopy::FromZeros;

/// No two cells of a class are this far apart.
const NO_STRIDE: u64 = 1 << OFFSET_BITS;

/// A cell's distance from `first`, times `inverse` and rotated by the stride's low zeros, is its position if the stride
/// divides it. Otherwise it is above `reach`, as for a cell of another class.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lattice {
    first: u64,
    /// The stride, above a byte with the number of its low zeros.
    step: u64,
    /// Of the stride's odd part.
    inverse: u64,
    reach: u64,
    /// The position of the last cell.
    highest: u64,
    accesses: u64,
    l1_misses: u64,
    ll_misses: u64,
}

fn step(stride: u64) -> u64 {
    stride << u8::BITS | u64::from(stride.trailing_zeros())
}

impl Lattice {
    fn at(first: u64) -> Self {
        Self { first, step: step(NO_STRIDE), inverse: 1, reach: 0, highest: 0, accesses: 0, l1_misses: 0, ll_misses: 0 }
    }

    /// Zero for a single offset.
    fn stride(&self) -> u64 {
        (self.step >> u8::BITS) % NO_STRIDE
    }

    fn last(&self) -> u64 {
        self.first + self.highest * self.stride()
    }

    /// As the agent would have it, apart from what only counting needs.
    fn record(&self, site: u32) -> wire::Lattice {
        let Self { first, accesses, l1_misses, ll_misses, .. } = *self;
        let (limit, counts) =
            (self.highest << self.step as u8, Counts { accesses, l1_misses, ll_misses, transfers: 0 });
        wire::Lattice { first, site, limit, counts, stride: self.stride(), ..FromZeros::new_zeroed() }
    }

    /// Counts an access, if the lattice has its cell or can be extended upwards to it.
    #[inline(always)]
    fn add(&mut self, access: &Relayed) -> bool {
        let distance = access.cell.wrapping_sub(self.first);
        let position = distance.wrapping_mul(self.inverse).rotate_right(self.step as u32);
        if position > self.highest {
            if position > self.reach {
                return false;
            }
            self.highest = position;
        }
        self.accesses += 1;
        if access.tag as u8 & Relayed::MISSED != 0 {
            let [l1_misses, ll_misses] = access.misses();
            self.l1_misses += l1_misses;
            self.ll_misses += ll_misses;
        }
        true
    }

    /// Makes it have another cell of its class.
    fn widen(&mut self, cell: u64) {
        let stride = wire::greatest_common_divisor(cell.abs_diff(self.first), self.stride());
        let Some(odd) = stride.checked_shr(stride.trailing_zeros()) else { return };
        let (first, last) = (self.first.min(cell), self.last().max(cell));
        if stride != self.stride() {
            self.inverse = wire::inverse_of(odd);
        }
        (self.first, self.step) = (first, step(stride));
        (self.highest, self.reach) = ((last - first) / stride, (!first % NO_STRIDE) / stride);
    }
}

/// The lattices of one site and class. Index zero is none.
#[derive(Clone, Default)]
struct Pair {
    singles: [u32; SINGLE_OFFSETS as usize],
    rest: u32,
}

#[derive(Clone, Default)]
pub struct Lattices {
    /// The first is none, and has no cell.
    all: Vec<Lattice>,
    /// By site and class.
    pairs: FxHashMap<(u32, u32), Pair>,
    /// By site, the lattices that it used last: in mapped memory, where interpreters keep their objects, and elsewhere.
    last: Vec<[u32; 2]>,
    /// Beyond this many, counts keep only their site.
    most: usize,
    pub overflowed: bool,
}

#[inline(always)]
fn way(cell: u64) -> usize {
    usize::from(cell < u64::from(wire::MAPPED_CLASSES) << OFFSET_BITS)
}

impl Lattices {
    pub fn new(most: usize) -> Self {
        Self { all: vec![Lattice::at(1 << 63)], most, ..Self::default() }
    }

    pub fn admit_sites(&mut self, count: usize) {
        self.last.resize(count, [0; 2]);
    }

    /// Counts accesses for as long as each falls on a lattice that its site used last. Returns the rest.
    #[inline(always)]
    pub fn add_to_last<'a>(&mut self, mut accesses: &'a [Relayed]) -> &'a [Relayed] {
        let (last, all) = (&self.last[..], &mut self.all[..]);
        while let [access, rest @ ..] = accesses
            && let Some(last) = last.get(access.site() as usize)
            && all[last[way(access.cell)] as usize].add(access)
        {
            accesses = rest;
        }
        accesses
    }

    /// Counts an access to a large object. Returns whether that took a new lattice.
    pub fn add(&mut self, access: &Relayed) -> bool {
        let before = self.all.len();
        self.last[access.site() as usize][way(access.cell)] = self.count(*access, SINGLE_OFFSETS as usize);
        self.all.len() != before
    }

    /// The same where offsets mean nothing, as in a stack. One lattice takes the whole class.
    pub fn add_without_offset(&mut self, access: &Relayed) {
        let index = self.count(*access, 0);
        let lattice = &mut self.all[index as usize];
        let start = lattice.first / NO_STRIDE * NO_STRIDE;
        [start, start + 1].into_iter().for_each(|cell| lattice.widen(cell));
        self.last[access.site() as usize][way(access.cell)] = index;
    }

    /// Counts an access to a small object, for which its site has no more points.
    pub fn add_beyond_points(&mut self, access: Relayed) {
        self.count(access, 0);
    }

    /// Counts an access, in one of up to `singles` lattices for single offsets if it can. Returns the lattice's index.
    fn count(&mut self, mut access: Relayed, singles: usize) -> u32 {
        let key = |access: &Relayed| (access.site(), class_of(access.cell));
        if self.all.len() >= self.most && !self.pairs.contains_key(&key(&access)) {
            (self.overflowed, access.cell) = (true, u64::from(wire::OVERFLOW_CLASS) << OFFSET_BITS);
        }
        let (pair, all) = (self.pairs.entry(key(&access)).or_default(), &mut self.all);
        let fits = |&index: &u32| pair.rest == 0 && (index == 0 || all[index as usize].first == access.cell);
        let (index, earlier) = match pair.singles[..singles].iter().position(fits) {
            Some(single) => (&mut pair.singles[single], &[][..]),
            None => (&mut pair.rest, &pair.singles[..singles]),
        };
        if *index == 0 {
            let mut lattice = Lattice::at(access.cell);
            earlier.iter().for_each(|&single| lattice.widen(all[single as usize].first));
            *index = all.len() as u32;
            push(all, lattice, self.most);
        }
        let lattice = &mut all[*index as usize];
        if !lattice.add(&access) {
            lattice.widen(access.cell);
            lattice.add(&access);
        }
        *index
    }

    /// In the order in which they were made.
    pub fn records(&self) -> impl Iterator<Item = wire::Lattice> {
        let mut sites = vec![0; self.all.len()];
        for (&(site, _), pair) in &self.pairs {
            pair.singles.iter().chain([&pair.rest]).for_each(|&index| sites[index as usize] = site);
        }
        sites.into_iter().zip(&self.all).skip(1).map(|(site, lattice)| lattice.record(site))
    }
}
