//! The agent's slots, points and lattices, as tallies.

use super::heap::Usage;
use super::{Ids, Reader};
use memops_observed::{Offsets, Tally};
use memops_profile::Counts;
use memops_wire::{self as wire, OFFSET_BITS, SMALL_BITS};
use rustc_hash::FxHashMap;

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
    let slots = reader.records(|tables| &tables.slots).filter(|slot| slot.key != 0).map(|slot| {
        let small = u64::from((slot.key as u32).wrapping_sub(1));
        let cell = (small >> SMALL_BITS << OFFSET_BITS) | (small % wire::SMALL_BYTES);
        wire::Point { cell, site: (slot.key >> 32) as u32, width: 0, counts: slot.counts() }
    });
    let mut tallies = Merged::default();
    for point in reader.records(|tables| &tables.points).chain(slots) {
        let (Some(spot), Some((site, record))) = (ids.spot(point.cell), ids.site(point.site)) else { continue };
        let width = u64::from(point.width.max(record.width.into()));
        let offsets = Offsets { first: spot.offset, last: spot.offset, stride: 0 };
        let counts = counts(&record, &point.counts);
        let tally = Tally { site, class: spot.class, offsets, min_width: width, max_width: width, counts };
        if let Some(usage) = &mut usage {
            usage.add_point(ids, &tally);
        }
        tallies.add(tally);
    }
    for lattice in reader.records(|tables| &tables.lattices) {
        let (Some(spot), Some((site, record))) = (ids.spot(lattice.first), ids.site(lattice.site)) else { continue };
        let span = lattice.limit.saturating_mul(lattice.stride.unbounded_shr(lattice.stride.trailing_zeros()));
        let offsets = Offsets { first: spot.offset, last: spot.offset.saturating_add(span), stride: lattice.stride };
        let (min_width, max_width) = (lattice.min_width, lattice.max_width);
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

#[derive(Default)]
struct Merged {
    tallies: Vec<Tally>,
    indexes: FxHashMap<(u32, u32, Offsets, u64, u64), u32>,
}

impl Merged {
    fn add(&mut self, tally: Tally) {
        let key = (tally.site.0, tally.class.0, tally.offsets, tally.min_width, tally.max_width);
        let index = *self.indexes.entry(key).or_insert(self.tallies.len() as u32);
        match self.tallies.get_mut(index as usize) {
            Some(known) => known.counts += tally.counts,
            None => self.tallies.push(tally),
        }
    }
}
