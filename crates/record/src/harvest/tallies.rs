//! The agent's slots, points, lattices and memos, as tallies.

use super::groups::Groups;
use super::heap::Usage;
use super::{Ids, Reader};
use memops_observed::{Offsets, Tally};
use memops_profile::Counts;
use memops_wire::{self as wire, Lattice, Memo, Point, Table, Tables};
use rustc_hash::FxHashMap;
use std::mem::offset_of;
use zerocopy::{FromBytes, Immutable};

fn counts(site: &wire::Site, counts: &wire::Counts) -> Counts {
    let along = |direction| if site.direction & direction != 0 { counts.accesses } else { 0 };
    let wire::Counts { l1_misses, ll_misses, transfers, .. } = *counts;
    Counts {
        reads: along(wire::READS),
        writes: along(wire::WRITES),
        l1_misses,
        ll_misses,
        transfers,
        ..Counts::default()
    }
}

/// With what several threads counted of one thing added up.
pub fn collect(reader: &Reader, ids: &mut Ids, mut usage: Option<&mut Usage>) -> Vec<Tally> {
    let slots = reader.records(|tables| &tables.slots).filter(|slot| slot.key != 0).map(|slot| slot.point());
    let groups = Groups::read(reader);
    let is_threaded = reader.records(|tables| &tables.threads).nth(1).is_some();
    let mut tallies = Merged { tallies: Vec::new(), indexes: is_threaded.then(FxHashMap::default) };
    let pending = Pending::read(reader);
    let points = pending.added(reader, |tables| &tables.points, offset_of!(Point, counts), |it| &mut it.counts);
    for point in points.chain(slots).flat_map(|point| groups.points(point)) {
        let (Some(spot), Some((site, record))) = (ids.spot(point.cell), ids.site(point.site)) else { continue };
        let width = u64::from(if record.width == 0 { point.width } else { record.width.into() });
        let offsets = Offsets { first: spot.offset, last: spot.offset, stride: 0 };
        let counts = counts(&record, &point.counts);
        let tally = Tally { site, class: spot.class, offsets, min_width: width, max_width: width, counts };
        if let Some(usage) = &mut usage {
            usage.add_point(ids, &tally);
        }
        tallies.add(tally);
    }
    let lattices = pending.added(reader, |tables| &tables.lattices, offset_of!(Lattice, counts), |it| &mut it.counts);
    for lattice in lattices.flat_map(|lattice| groups.lattices(lattice)) {
        let (Some(spot), Some((site, record))) = (ids.spot(lattice.first), ids.site(lattice.site)) else { continue };
        let span = lattice.limit.saturating_mul(lattice.stride.unbounded_shr(lattice.stride.trailing_zeros()));
        let offsets = Offsets { first: spot.offset, last: spot.offset.saturating_add(span), stride: lattice.stride };
        let fixed = u64::from(record.width);
        let (min_width, max_width) = if fixed == 0 { (lattice.min_width, lattice.max_width) } else { (fixed, fixed) };
        let tally =
            Tally { site, class: spot.class, offsets, min_width, max_width, counts: counts(&record, &lattice.counts) };
        if let Some(usage) = &mut usage {
            let bytes =
                if record.width == 0 { lattice.bytes } else { lattice.counts.accesses.saturating_mul(max_width) };
            usage.add_lattice(ids, &tally, bytes);
        }
        tallies.add(tally);
    }
    tallies.tallies
}

/// The accesses that are still in memos, by the offset in the segment of the counts that they belong to.
struct Pending(FxHashMap<u64, u64>);

impl Pending {
    fn read(reader: &Reader) -> Self {
        let (mut pending, memos) = (FxHashMap::<u64, u64>::default(), &reader.layout.memos);
        for used in reader.records(|tables| &tables.memo_uses).filter(|used| u64::from(used.memo) < memos.capacity) {
            let offset = memos.offset + (used.memo as usize * size_of::<Memo>() + offset_of!(Memo, accesses)) as u64;
            let sum = pending.entry(used.counter.into()).or_default();
            *sum = reader.segment.records(offset, 1).fold(*sum, u64::wrapping_add);
        }
        Self(pending)
    }

    /// A table's records, which have their `counts` at `field`, with these accesses.
    fn added<T: FromBytes + Immutable>(
        &self,
        reader: &Reader,
        table: fn(&Tables) -> &Table<T>,
        field: usize,
        counts: fn(&mut T) -> &mut wire::Counts,
    ) -> impl Iterator<Item = T> {
        let offsets = (table(&reader.layout).offset + field as u64..).step_by(size_of::<T>());
        reader.records(table).zip(offsets).map(move |(mut record, offset)| {
            let accesses = &mut counts(&mut record).accesses;
            *accesses = accesses.wrapping_add(self.0.get(&offset).copied().unwrap_or(0));
            record
        })
    }
}

struct Merged {
    tallies: Vec<Tally>,
    /// One thread has too few equal tallies to pay for this.
    indexes: Option<FxHashMap<Key, u32>>,
}

type Key = (u32, u32, Offsets, u64, u64);

impl Merged {
    fn add(&mut self, tally: Tally) {
        let Some(indexes) = &mut self.indexes else { return self.tallies.push(tally) };
        let key = (tally.site.0, tally.class.0, tally.offsets, tally.min_width, tally.max_width);
        let index = *indexes.entry(key).or_insert(self.tallies.len() as u32);
        match self.tallies.get_mut(index as usize) {
            Some(known) => known.counts += tally.counts,
            None => self.tallies.push(tally),
        }
    }
}
