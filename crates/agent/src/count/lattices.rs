//! Counts by range and stride, for large objects and for memory that holds no known object.
//!
//! A site's first few offsets in a class each get a lattice of their own, which keeps apart the members that shared
//! code touches in one large struct. After those, one lattice takes the rest, with the greatest stride that fits.

use super::{Access, Counters, SiteCache, add, heat, log, memos, pair};
use crate::index::Index;
use crate::segment;
use crate::thread::Block;
use memops_wire::{self as wire, ClassKind, Counts, Lattice, Loss, OFFSET_BITS, SINGLE_OFFSETS, class_of};

const LAST_OFFSET: u64 = (1 << OFFSET_BITS) - 1;

fn at(offset: u32) -> &'static mut Lattice {
    // SAFETY: offsets come from `append`, or are zero, and a thread changes only its own lattices.
    unsafe { segment::at(offset) }
}

fn offset_of_index(index: u32) -> u32 {
    segment::offset_of(segment::get(&segment::tables().lattices, index))
}

/// The lattices of one site and class, from the latest back.
fn chain(latest: u32) -> impl Iterator<Item = u32> {
    core::iter::successors(Some(latest), |&offset| Some(at(offset).previous)).take_while(|&offset| offset != 0)
}

/// The cell's position, if the lattice has it or can be extended upwards to it.
fn position(lattice: &Lattice, cell: u64) -> Option<u64> {
    let distance = cell.wrapping_sub(lattice.first);
    Some(distance.wrapping_mul(lattice.inverse))
        .filter(|&position| distance as u32 & lattice.low_bits == 0 && position <= lattice.reach)
}

fn last(lattice: &Lattice) -> u64 {
    lattice.first + lattice.limit * lattice.stride.unbounded_shr(lattice.stride.trailing_zeros())
}

fn widen(lattice: &mut Lattice, cell: u64) {
    let stride = wire::greatest_common_divisor(cell.abs_diff(lattice.first), lattice.stride);
    if stride == 0 {
        return;
    }
    // `low_bits` has 32 bits.
    let stride = stride >> stride.trailing_zeros().saturating_sub(31);
    let (first, last, odd) = (lattice.first.min(cell), last(lattice).max(cell), stride >> stride.trailing_zeros());
    if stride != lattice.stride {
        lattice.inverse = wire::inverse_of(odd);
        lattice.low_bits = (1 << stride.trailing_zeros()) - 1;
    }
    (lattice.first, lattice.stride) = (first, stride);
    lattice.limit = (last - first).wrapping_mul(lattice.inverse);
    lattice.reach = (LAST_OFFSET - (first & LAST_OFFSET)) / odd;
}

fn count_in(lattice: &mut Lattice, width: u64, counts: Counts) {
    add(&mut lattice.counts, counts);
    (lattice.min_width, lattice.max_width) = (lattice.min_width.min(width), lattice.max_width.max(width));
    lattice.bytes += width * counts.accesses;
}

pub struct Lattices {
    /// By site and class, an index of the table.
    latest: Index,
}

impl Lattices {
    pub fn new() -> Self {
        Self { latest: Index::new() }
    }

    /// Counts a cell, in one of up to `singles` lattices for single offsets if it can. Returns the lattice that it
    /// used and the latest of its site and class.
    pub fn add(&mut self, access: Access, cell: u64, width: u64, counts: Counts, singles: u32) -> (u32, u32) {
        let latest = self.latest.get(pair(access.site, cell)).map_or(0, offset_of_index);
        let takes_rest = latest != 0 && (at(latest).stride != 0 || singles == 0);
        let single = || chain(latest).find(|&offset| (at(offset).first, at(offset).max_width) == (cell, width));
        if let Some(offset) = if takes_rest { Some(latest) } else { single() } {
            let lattice = at(offset);
            match position(lattice, cell) {
                Some(position) => lattice.limit = lattice.limit.max(position),
                None => widen(lattice, cell),
            }
            count_in(lattice, width, counts);
            return (offset, latest);
        }
        let mut lattice = Lattice {
            first: cell,
            inverse: 1,
            min_width: width,
            site: access.site,
            previous: latest,
            ..zerocopy::FromZeros::new_zeroed()
        };
        count_in(&mut lattice, width, counts);
        if chain(latest).count() as u32 >= singles && latest != 0 {
            chain(latest).for_each(|offset| widen(&mut lattice, at(offset).first));
            if lattice.stride == 0 {
                // One offset with many widths.
                count_in(at(latest), width, counts);
                return (latest, latest);
            }
            lattice.previous = 0;
        }
        self.append(access, lattice, width)
    }

    fn append(&mut self, access: Access, lattice: Lattice, width: u64) -> (u32, u32) {
        let table = &segment::tables().lattices;
        // The last of the room is for counts that keep only their site.
        let scarce = table.len.load(core::sync::atomic::Ordering::Relaxed) > table.capacity / 8 * 7;
        if scarce && class_of(lattice.first) != wire::OVERFLOW_CLASS {
            segment::report(Loss::Tallies);
            self.add(access, u64::from(wire::OVERFLOW_CLASS) << OFFSET_BITS, width, lattice.counts, 0);
            return (0, 0);
        }
        let Some((index, record)) = segment::append(table, lattice) else { return (0, 0) };
        self.latest.set(pair(access.site, lattice.first), index);
        (segment::offset_of(record), segment::offset_of(record))
    }
}

impl SiteCache {
    /// The lattice at hand that has a site's cell.
    pub(super) fn holding(&self, site: u32, cell: u64) -> Option<&'static Lattice> {
        let mut lattices = chain(self.recent(site, class_of(cell)).get()).map(|offset| &*at(offset));
        lattices.find(|lattice| lattice.site == site && position(lattice, cell).is_some_and(|at| at <= lattice.limit))
    }
}

impl Counters {
    #[inline(always)]
    pub(super) fn add_large(&mut self, block: &Block, access: Access, cell: u64, width: u64, counts: Counts) {
        let mut lattice = at(block.site_cache.recent(access.site, class_of(cell)).get());
        while lattice.site == access.site {
            match position(lattice, cell) {
                Some(position) if access.width != 0 => {
                    lattice.limit = lattice.limit.max(position);
                    return add(&mut lattice.counts, counts);
                }
                // A single offset has a lattice for each width.
                Some(position) if lattice.stride != 0 || lattice.max_width == width => {
                    lattice.limit = lattice.limit.max(position);
                    return count_in(lattice, width, counts);
                }
                _ if lattice.previous == 0 => break,
                _ => lattice = at(lattice.previous),
            }
        }
        self.find_lattice(block, access, cell, width, counts);
    }

    #[cold]
    #[inline(never)]
    fn find_lattice(&mut self, block: &Block, access: Access, cell: u64, width: u64, counts: Counts) {
        let classes = &segment::tables().classes;
        let class = class_of(cell);
        // An access that races with the end of its object can have any cell.
        if u64::from(class) >= classes.len.load(core::sync::atomic::Ordering::Relaxed) {
            return;
        }
        if !log::is_on() {
            // The lattice's positions may change.
            memos::close(self.memos.get(heat::memo(access.site).0));
        }
        let record = segment::get(classes, class);
        let kind = ClassKind::from_number(record.kind);
        let is_small_block =
            matches!(kind, Some(ClassKind::Heap | ClassKind::MixedHeap)) && record.value <= wire::SMALL_BYTES;
        let has_offsets = !matches!(kind, Some(ClassKind::Stack | ClassKind::Ignored));
        let (used, latest) =
            self.lattices.add(access, cell, width, counts, if has_offsets { SINGLE_OFFSETS } else { 0 });
        if !has_offsets && used != 0 && at(used).stride != 1 {
            [cell & !LAST_OFFSET, cell & !LAST_OFFSET | 1].into_iter().for_each(|cell| widen(at(used), cell));
        }
        if kind == Some(ClassKind::Histogram) || is_small_block {
            self.points.add_to_planes(access, cell, width, counts.accesses);
        } else {
            block.site_cache.recent(access.site, class).set(latest);
        }
    }
}
