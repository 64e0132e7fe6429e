use super::CHUNK;
use super::counter::{Counted, Counter};
use memops_wire::{self as wire, Class, ClassKind, OFFSET_BITS, Relayed, class_of};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;

const SITES: u32 = 4;
const MAPPED: u32 = 0;
const STACK: u32 = 1;
const LARGE_BLOCK: u32 = 2;
const SMALL_BLOCK: u32 = 3;
/// A small block with an extent.
const ALIGNED_BLOCK: u32 = 4;
const SMALL_STATIC: u32 = 5;
/// This many classes like [`ALIGNED_BLOCK`] follow, and then some like [`LARGE_BLOCK`].
const MORE_BLOCKS: u32 = 10;
const CLASSES: u32 = SMALL_STATIC + 1 + MORE_BLOCKS + 4000;

#[derive(Clone, Copy, Debug)]
struct Access {
    site: u32,
    class: u32,
    offset: u64,
    misses: [u64; 2],
}

impl Access {
    fn cell(&self) -> u64 {
        u64::from(self.class) << OFFSET_BITS | self.offset
    }

    fn record(&self) -> Relayed {
        let cell = match self.class {
            SMALL_BLOCK | SMALL_STATIC => Relayed::SMALL + u64::from(self.class) * wire::SMALL_BYTES + self.offset + 1,
            _ => self.cell(),
        };
        match self.misses {
            // As the agent leaves it, with the room in the line.
            [0, 0] => Relayed { cell, tag: self.site << 8 | 0x3d },
            misses => Relayed::new(self.site, cell, misses),
        }
    }
}

/// All sites have one width and direction.
fn count_records(segment_bytes: u64, records: &[Relayed]) -> Counted {
    use ClassKind::*;
    let kinds = [(Mapped, 0), (Stack, 0), (Heap, 1 << 39), (Heap, 4096), (MixedHeap, 4096), (Static, 0)];
    let mut counter = Counter::new(&wire::Tables::laid_out(segment_bytes));
    let site = |id| wire::Site { pc: 0, module: 0, width: u16::from(id != 0), operand: 0, direction: wire::READS };
    counter.add_sites((0..SITES).map(site));
    let kinds = kinds.into_iter().chain([(Heap, 4096); MORE_BLOCKS as usize]).chain([(Heap, 1 << 39); 4000]);
    counter.add_classes(kinds.map(|(kind, value)| Class { value, owner: 0, kind: kind as u32 }));
    records.chunks(CHUNK).for_each(|chunk| counter.add(chunk, &mut [[Relayed::default(); CHUNK]; 2]));
    counter.finish()
}

fn count(accesses: &[Access]) -> Counted {
    count_records(2 << 30, &Vec::from_iter(accesses.iter().map(Access::record)))
}

/// Each counter's site, first and last cell, stride and counts.
fn counters(counted: &Counted) -> Vec<(u32, [u64; 3], wire::Counts)> {
    let points = counted.points.iter().map(|slot| slot.point());
    let lattices = counted.lattices.records().map(|wire::Lattice { site, first, limit, stride, counts, .. }| {
        (site, [first, first + limit * stride.unbounded_shr(stride.trailing_zeros()), stride], counts)
    });
    points.map(|point| (point.site, [point.cell, point.cell, 0], point.counts)).chain(lattices).collect()
}

/// Walks of one site over one class, in any direction and with any stride.
fn accesses() -> impl Strategy<Value = Vec<Access>> {
    let stride = prop_oneof![-40..40i64, (0..36).prop_map(|shift| 3i64 << shift)];
    let misses = prop::sample::select(&[[0, 0], [1, 0], [1, 1], [2, 1]]);
    let walk = (1..SITES, MAPPED..=SMALL_STATIC, 0..1i64 << 39, stride, 1..150i64, misses);
    let walk = walk.prop_map(|(site, class, start, stride, steps, misses)| {
        let size = if matches!(class, MAPPED | STACK | LARGE_BLOCK) { 1 << 39 } else { 4096 };
        let access =
            |step: i64| Access { site, class, offset: (start + step * stride).rem_euclid(size) as u64, misses };
        Vec::from_iter((0..steps).map(access))
    });
    prop::collection::vec(walk, 1..30).prop_map(|walks| walks.concat()).prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_access_is_counted_once_by_a_counter_that_has_its_cell(accesses in accesses()) {
        let counters = counters(&count(&accesses));
        let mut sums = BTreeMap::<_, [u64; 3]>::new();
        for access in &accesses {
            let sum = sums.entry((access.site, access.class)).or_default();
            *sum = [sum[0] + 1, sum[1] + access.misses[0], sum[2] + access.misses[1]];
            let has = |[first, last, stride]: [u64; 3]| {
                (first..=last).contains(&access.cell()) && (access.cell() - first).is_multiple_of(stride)
            };
            prop_assert!(counters.iter().any(|&(site, cells, _)| site == access.site && has(cells)), "{access:?}");
        }
        for (site, [first, last, _], counts) in counters {
            let sum = sums.get_mut(&(site, class_of(first))).unwrap();
            *sum = [sum[0] - counts.accesses, sum[1] - counts.l1_misses, sum[2] - counts.ll_misses];
            let is_touched = |cell| accesses.iter().any(|access| (access.site, access.cell()) == (site, cell));
            prop_assert!(class_of(first) == STACK || is_touched(first) && is_touched(last));
        }
        prop_assert!(sums.values().all(|sum| *sum == [0; 3]));
    }

    #[test]
    fn the_histogram_of_a_small_block_is_exact(accesses in accesses()) {
        let counted = count(&accesses);
        let is_block = |cell: &u64| matches!(class_of(*cell), SMALL_BLOCK | ALIGNED_BLOCK);
        let (mut expected, mut found) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        for access in accesses.iter().filter(|access| is_block(&access.cell())) {
            *expected.entry(access.cell()).or_default() += 1;
        }
        let points = counted.points.iter().copied().chain(counted.beyond_points()).map(|slot| slot.point());
        for point in points.filter(|point| is_block(&point.cell)) {
            *found.entry(point.cell).or_default() += point.counts.accesses;
        }
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn records_that_the_program_overwrote_name_no_other_site_or_class(
        words in prop::collection::vec(any::<(u64, u32)>(), 0..300),
    ) {
        // Few of the bits that make a site or a class are set, so that some records get far.
        let cell = |word: u64| word & if word & Relayed::SMALL == 0 { 0x1f_ffff_ffff_ffff } else { !0xfe00_0000 };
        let records = words.iter().map(|&(word, tag)| Relayed { cell: cell(word), tag: tag & 0x7ff });
        for (site, [first, last, _], _) in counters(&count_records(2 << 30, &Vec::from_iter(records))) {
            prop_assert!((1..SITES).contains(&site) && class_of(first) < CLASSES && class_of(first) == class_of(last));
        }
    }
}

#[test]
fn a_walk_takes_four_single_offsets_and_then_one_lattice_with_its_stride() {
    let walk = (0..1000).rev().map(|step| Access { site: 1, class: MAPPED, offset: 16 + 24 * step, misses: [0; 2] });
    let counters = counters(&count(&Vec::from_iter(walk)));
    let shapes = Vec::from_iter(counters.iter().map(|&(_, cells, counts)| (cells, counts.accesses)));
    assert_eq!((shapes.len(), shapes[0], shapes[4]), (5, ([23_992, 23_992, 0], 1), ([16, 23_992, 24], 996)));
}

#[test]
fn in_a_small_address_space_counters_stop_growing_and_say_what_was_lost() {
    let bytes = 8 << 20;
    let layout = wire::Tables::laid_out(bytes);
    let at = |class, offset| (1..SITES).map(move |site| Access { site, class, offset, misses: [0; 2] }.record());
    let blocks = SMALL_STATIC + 1..SMALL_STATIC + 1 + MORE_BLOCKS;
    let bytes_of = |classes: std::ops::Range<u32>, bytes| {
        Vec::from_iter(classes.flat_map(|class| (0..bytes).flat_map(move |offset| at(class, offset))))
    };
    for (accesses, loss) in [
        (bytes_of(blocks.start..blocks.start + 3, 4096), None),
        (bytes_of(blocks.clone(), 4096), Some(wire::Loss::Histogram)),
        (bytes_of(blocks.end..CLASSES, 1), Some(wire::Loss::Tallies)),
    ] {
        let counted = count_records(bytes, &accesses);
        assert_eq!(counted.losses, loss.map_or(0, |loss| 1 << loss as u32));
        assert_eq!(counters(&counted).iter().map(|counter| counter.2.accesses).sum::<u64>(), accesses.len() as u64);
        assert!(counted.lattices.records().count() as u64 <= layout.lattices.capacity + u64::from(SITES));
    }
}
