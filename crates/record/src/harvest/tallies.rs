//! The agent's slots, points, lattices and memos, and the recorder's own counters, as tallies.

use super::groups::Groups;
use super::heap::Usage;
use super::{Ids, Reader};
use crate::relay::Counted;
use memops_observed::{self as observed, ClassId, Offsets, SiteId, Tally};
use memops_profile::Counts;
use memops_wire::{self as wire, Lattice, Memo, Point, Slot, Table, Tables};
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

#[inline(always)]
fn tally_of(ids: &mut Ids, point: Point) -> Option<Tally> {
    let (spot, (site, record)) = (ids.spot(point.cell)?, ids.site(point.site)?);
    let width = u64::from(if record.width == 0 { point.width } else { record.width.into() });
    let (offsets, counts) = (Offsets::single(spot.offset), counts(&record, &point.counts));
    Some(Tally { site, class: spot.class, offsets, min_width: width, max_width: width, counts })
}

/// Gives the observation its tallies, with what several threads counted of one thing added up.
pub fn collect(reader: &Reader, mut relayed: Counted, ids: &mut Ids, mut usage: Option<&mut Usage>) {
    let (groups, pending, mut merged) = (Groups::read(reader), Pending::read(reader), Merged::default());
    let convert = |slot: Slot| {
        let tally = tally_of(ids, slot.point())?;
        let point = observed::Point::of(&tally);
        merged.tallies.extend(point.is_none().then_some(tally));
        point
    };
    // They take the memory of the slots.
    merged.points = std::mem::take(&mut relayed.points).into_iter().filter_map(convert).collect();
    merged.prepare(reader);
    let slots = reader.records(|tables| &tables.slots).filter(|slot| slot.key != 0).map(|slot| slot.point());
    let points = pending.added(reader, |tables| &tables.points, offset_of!(Point, counts), |it| &mut it.counts);
    let points = points.chain(slots).flat_map(|point| groups.points(point));
    points.filter_map(|point| tally_of(ids, point)).for_each(|tally| merged.add(tally));
    if let Some(usage) = &mut usage {
        usage.add_points(ids, &merged.points, &merged.tallies);
        for slot in relayed.beyond_points() {
            tally_of(ids, slot.point()).inspect(|tally| usage.add_steps(ids, tally));
        }
    }
    // The histograms go by the points so far, which a lattice must not be added to.
    merged.start_anew();
    let lattices = pending.added(reader, |tables| &tables.lattices, offset_of!(Lattice, counts), |it| &mut it.counts);
    for lattice in relayed.lattices.records().chain(lattices.flat_map(|lattice| groups.lattices(lattice))) {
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
        merged.add(tally);
    }
    (ids.observation.points, ids.observation.tallies) = (merged.points, merged.tallies);
}

/// The accesses that are still in memos, each after the offset in the segment of its counts, in order.
struct Pending(Vec<(u64, u64)>);

impl Pending {
    fn read(reader: &Reader) -> Self {
        let memos = &reader.layout.memos;
        let uses = reader.records(|tables| &tables.memo_uses).filter(|used| u64::from(used.memo) < memos.capacity);
        let in_memos = uses.filter_map(|used| {
            let offset = memos.offset + (used.memo as usize * size_of::<Memo>() + offset_of!(Memo, accesses)) as u64;
            Some((used.counter.into(), reader.segment.records(offset, 1).next()?))
        });
        let mut pending: Vec<_> = in_memos.filter(|&(_, accesses)| accesses != 0).collect();
        pending.sort_unstable();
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
        let mut pending = self.0.iter().peekable();
        reader.records(table).zip(offsets).map(move |(mut record, offset)| {
            let sum = &mut counts(&mut record).accesses;
            while let Some(&(at, accesses)) = pending.next_if(|(at, _)| *at <= offset) {
                *sum = sum.wrapping_add(if at == offset { accesses } else { 0 });
            }
            record
        })
    }
}

#[derive(Default)]
struct Merged {
    points: Vec<observed::Point>,
    tallies: Vec<Tally>,
    /// Where each thing is counted. One thread has too few equal tallies to pay for this.
    indexes: Option<Indexes>,
}

#[derive(Default)]
struct Indexes {
    points: FxHashMap<(SiteId, ClassId, u64, u16), u32>,
    tallies: FxHashMap<(SiteId, ClassId, Offsets, u64, u64), u32>,
}

impl Merged {
    /// Readies it for the agent's counters.
    fn prepare(&mut self, reader: &Reader) {
        if reader.len(|tables| &tables.threads) > 1 {
            self.indexes = Some(Indexes::default());
        } else {
            let most = reader.len(|tables| &tables.points) + reader.len(|tables| &tables.slots);
            // Room that stays empty costs nothing, and growing would copy.
            let _ = self.points.try_reserve((most + reader.len(|tables| &tables.lattices)) as usize);
        }
    }

    /// Keeps what comes from now on apart from what came before.
    fn start_anew(&mut self) {
        self.indexes = self.indexes.take().map(|_| Indexes::default());
    }

    #[inline]
    fn add(&mut self, tally: Tally) {
        if observed::Point::of(&tally).and_then(|point| self.add_point(point)).is_none() {
            self.add_whole(tally);
        }
    }

    /// `None` when the sum is too large for a point.
    #[inline]
    fn add_point(&mut self, point: observed::Point) -> Option<()> {
        let (key, new) = ((point.site, point.class, point.offset, point.width), self.points.len() as u32);
        let index = self.indexes.as_mut().map_or(new, |indexes| *indexes.points.entry(key).or_insert(new));
        match self.points.get_mut(index as usize) {
            Some(known) => {
                let mut sum = known.tally();
                sum.counts += point.tally().counts;
                *known = observed::Point::of(&sum)?;
            }
            None => self.points.push(point),
        }
        Some(())
    }

    fn add_whole(&mut self, tally: Tally) {
        let key = (tally.site, tally.class, tally.offsets, tally.min_width, tally.max_width);
        let new = self.tallies.len() as u32;
        let index = self.indexes.as_mut().map_or(new, |indexes| *indexes.tallies.entry(key).or_insert(new));
        match self.tallies.get_mut(index as usize) {
            Some(known) => known.counts += tally.counts,
            None => self.tallies.push(tally),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_that_outgrows_a_point_loses_nothing() {
        let mut merged = Merged { indexes: Some(Indexes::default()), ..Merged::default() };
        let (site, class, offsets) = (SiteId(0), ClassId(0), Offsets::single(8));
        for reads in [3 << 30, 5, 2 << 30, 1 << 40] {
            let counts = Counts { reads, ..Counts::default() };
            merged.add(Tally { site, class, offsets, min_width: 8, max_width: 8, counts });
        }
        assert_eq!(merged.points.iter().map(|point| point.reads).collect::<Vec<_>>(), [(3 << 30) + 5]);
        assert_eq!(merged.tallies.iter().map(|tally| tally.counts.reads).collect::<Vec<_>>(), [(2 << 30) + (1 << 40)]);
    }
}
