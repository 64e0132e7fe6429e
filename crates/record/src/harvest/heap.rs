//! What each class of heap blocks allocated, and how its bytes were used.

use super::{Ids, Reader};
use crate::clock::Clock;
use memops_observed::{Class, ClassId, Observation, Point, Tally};
use memops_profile::{BlockStats, BlockUsage, HistogramRun};
use memops_wire::{self as wire, ClassKind, HeapStats};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;

/// By class.
#[derive(Default)]
pub struct Usage(Vec<Used>);

#[derive(Default)]
struct Used {
    /// Read and written.
    bytes: [u64; 2],
    /// Indexes of the points that are not yet in `bytes` and `steps`, where they would take twelve times the room.
    points: Vec<u32>,
    /// At each offset, the signed change in reads and writes.
    steps: Vec<(u64, [u64; 2])>,
    /// The start and end of each lattice, and the share of the bytes between that it touches.
    spans: Vec<(u64, u64, f64)>,
    /// The steps are complete although the blocks are large.
    requested: bool,
}

impl Usage {
    fn of(&mut self, ids: &Ids, class: ClassId) -> Option<&mut Used> {
        let classes = &ids.observation.classes;
        if self.0.len() < classes.len() {
            self.0.resize_with(classes.len(), Used::default);
        }
        matches!(classes[class.index()], Class::Heap { .. }).then(|| &mut self.0[class.index()])
    }

    /// The first of the observation's points, and the tallies of single offsets that are too large to be points.
    pub fn add_points(&mut self, ids: &Ids, points: &[Point], others: &[Tally]) {
        for (index, point) in (0..).zip(points) {
            if let Some(used) = self.of(ids, point.class) {
                used.points.push(index);
            }
        }
        for tally in others {
            if let Some(used) = self.of(ids, tally.class) {
                used.add_point(tally);
            }
        }
    }

    /// Adds to a histogram what a lattice has counted.
    pub fn add_steps(&mut self, ids: &Ids, tally: &Tally) {
        self.of(ids, tally.class).into_iter().for_each(|used| used.add_steps(tally));
    }

    /// A lattice's part of the histogram comes apart from it, as planes or as steps.
    pub fn add_lattice(&mut self, ids: &Ids, tally: &Tally, bytes: u64) {
        let Some(used) = self.of(ids, tally.class) else { return };
        let counts = [tally.counts.reads, tally.counts.writes];
        used.bytes = [0, 1].map(|way| used.bytes[way].saturating_add(if counts[way] != 0 { bytes } else { 0 }));
        let (start, end) = (tally.offsets.first, tally.offsets.last.saturating_add(tally.max_width));
        let by_stride = tally.max_width as f64 / tally.offsets.stride.max(1) as f64;
        used.spans.push((start, end, by_stride.min(bytes as f64 / (end - start).max(1) as f64).min(1.0)));
    }
}

impl Used {
    fn add_point(&mut self, tally: &Tally) {
        let counts = [tally.counts.reads, tally.counts.writes];
        self.bytes = [0, 1].map(|way| self.bytes[way].saturating_add(counts[way].saturating_mul(tally.max_width)));
        self.add_steps(tally);
    }

    fn add_steps(&mut self, tally: &Tally) {
        let (offset, counts) = (tally.offsets.first, [tally.counts.reads, tally.counts.writes]);
        self.steps.extend([(offset, counts), (offset + tally.max_width, counts.map(u64::wrapping_neg))]);
    }

    /// No step lies beyond `size`.
    fn sort_steps(&mut self, size: u64) {
        if size > 8 * self.steps.len() as u64 {
            return self.steps.sort_unstable_by_key(|(offset, _)| *offset);
        }
        let mut sums = vec![None::<[u64; 2]>; size as usize + 1];
        for (offset, step) in self.steps.drain(..) {
            let sum = sums[offset as usize].get_or_insert_default();
            *sum = [0, 1].map(|way| sum[way].wrapping_add(step[way]));
        }
        self.steps.extend((0..).zip(sums).filter_map(|(offset, sum)| Some((offset, sum?))));
    }

    fn runs(&mut self, size: u64) -> Vec<HistogramRun> {
        self.steps.retain(|(offset, _)| *offset < size);
        self.steps.extend([(0, [0; 2]), (size, [0; 2])]);
        self.sort_steps(size);
        let (mut runs, mut counts) = (Vec::<HistogramRun>::new(), [0u64; 2]);
        for pair in self.steps.windows(2) {
            let [(offset, step), (end, _)] = [pair[0], pair[1]];
            counts = [0, 1].map(|way| counts[way].wrapping_add(step[way]));
            match runs.last_mut() {
                _ if end == offset => {}
                Some(run) if [run.reads, run.writes] == counts => run.length += end - offset,
                _ => runs.push(HistogramRun { offset, length: end - offset, reads: counts[0], writes: counts[1] }),
            }
        }
        runs
    }

    /// An estimate of the bytes that the lattices touch: where they overlap, the densest counts.
    fn covered(&mut self, size: u64) -> u64 {
        self.spans.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.2.total_cmp(&a.2)));
        let mut edges: Vec<u64> =
            self.spans.iter().flat_map(|&(start, end, _)| [start.min(size), end.min(size)]).collect();
        edges.sort_unstable();
        let (mut open, mut next, mut covered) = (std::collections::BinaryHeap::new(), 0, 0.0);
        for pair in edges.windows(2) {
            while let Some(&(_, end, density)) = self.spans.get(next).filter(|span| span.0 <= pair[0]) {
                open.push((density.to_bits(), end));
                next += 1;
            }
            while open.peek().is_some_and(|&(_, end)| end <= pair[0]) {
                open.pop();
            }
            covered += open.peek().map_or(0.0, |&(density, _)| f64::from_bits(density)) * (pair[1] - pair[0]) as f64;
        }
        covered.round() as u64
    }

    fn finish(mut self, stats: &BlockStats, points: &[Point]) -> BlockUsage {
        self.steps.reserve(2 * self.points.len() + 2);
        std::mem::take(&mut self.points).into_iter().for_each(|index| self.add_point(&points[index as usize].tally()));
        let runs = (stats.max_size <= wire::SMALL_BYTES || self.requested).then(|| self.runs(stats.max_size));
        let touched = match &runs {
            Some(runs) => runs.iter().filter(|run| run.reads != 0 || run.writes != 0).map(|run| run.length).sum(),
            None => self.covered(stats.max_size),
        };
        let [read_bytes, written_bytes] = self.bytes;
        let used_bytes =
            touched.saturating_mul(stats.blocks).min(stats.bytes).min(read_bytes.saturating_add(written_bytes));
        BlockUsage {
            read_bytes,
            written_bytes,
            used_bytes,
            histogram: runs.filter(|_| stats.min_size == stats.max_size),
        }
    }
}

fn add_planes(reader: &Reader, ids: &mut Ids, usage: &mut Usage) {
    for (index, class) in reader.records(|tables| &tables.classes).enumerate() {
        if class.kind == ClassKind::Histogram as u32
            && let Some(used) = ids.class(index as u32).and_then(|class| usage.of(ids, class))
        {
            used.requested = true;
        }
    }
    for plane in reader.records(|tables| &tables.planes) {
        let Some(spot) = ids.spot(plane.cell) else { continue };
        let steps = (spot.offset..).zip(plane.steps).filter(|(_, step)| *step != [0; 2]);
        if let Some(used) = usage.of(ids, spot.class) {
            used.steps.extend(steps);
        }
    }
}

/// Adds one thread's record to the sum of all, in which signed amounts come right.
fn add(sum: &mut HeapStats, part: &HeapStats, peak_epoch: u64) {
    let at_peak = if part.peak_epoch == peak_epoch {
        [part.peak_blocks, part.peak_bytes]
    } else {
        [part.live_blocks, part.live_bytes]
    };
    let pairs = [
        (&mut sum.blocks, part.blocks),
        (&mut sum.bytes, part.bytes),
        (&mut sum.live_blocks, part.live_blocks),
        (&mut sum.live_bytes, part.live_bytes),
        (&mut sum.peak_blocks, at_peak[0]),
        (&mut sum.peak_bytes, at_peak[1]),
        (&mut sum.ticks, part.ticks),
        (&mut sum.temporary_blocks, part.temporary_blocks),
        (&mut sum.reallocs, part.reallocs),
        (&mut sum.realloc_moves, part.realloc_moves),
        (&mut sum.realloc_moved_bytes, part.realloc_moved_bytes),
    ];
    pairs.into_iter().for_each(|(sum, part)| *sum = sum.wrapping_add(part));
    (sum.min_size, sum.max_size) = (sum.min_size.min(part.min_size), sum.max_size.max(part.max_size));
}

fn block_stats(sum: &HeapStats, clock: Clock) -> BlockStats {
    // A process that dies between two stores leaves an amount one short, which may take it below zero.
    let amount = |signed: u64| (signed as i64).max(0) as u64;
    BlockStats {
        blocks: sum.blocks,
        bytes: sum.bytes,
        min_size: sum.min_size,
        max_size: sum.max_size,
        peak_blocks: amount(sum.peak_blocks),
        peak_bytes: amount(sum.peak_bytes),
        end_blocks: amount(sum.live_blocks),
        end_bytes: amount(sum.live_bytes),
        temporary_blocks: sum.temporary_blocks,
        lifetime_ns: clock
            .span_ns(amount(sum.ticks.wrapping_add(sum.live_blocks.wrapping_mul(clock.now))))
            .min(clock.time_ns(clock.now).saturating_mul(sum.blocks)),
        reallocs: sum.reallocs,
        realloc_moves: sum.realloc_moves,
        realloc_moved_bytes: sum.realloc_moved_bytes,
    }
}

/// Completes the heap classes, and adds those that no access has named.
pub fn add_blocks(reader: &Reader, ids: &mut Ids, clock: Clock, mut usage: Option<Usage>) {
    let peak_epoch = reader.header().heap.peak_epoch.load(Relaxed);
    let mut sums = FxHashMap::default();
    for part in reader.records(|tables| &tables.heap_stats) {
        let Some(class) = ids.class(part.class as u32) else { continue };
        add(sums.entry(class).or_insert(HeapStats { min_size: u64::MAX, ..HeapStats::default() }), &part, peak_epoch);
    }
    if let Some(usage) = &mut usage {
        add_planes(reader, ids, usage);
    }
    let Observation { classes, points, .. } = &mut ids.observation;
    let is_counted = usage.is_some();
    let mut used = usage.unwrap_or_default().0;
    used.resize_with(classes.len(), Used::default);
    classes.par_iter_mut().zip(used).enumerate().with_min_len(16).for_each(|(id, (class, used))| {
        let Class::Heap { stats, usage, .. } = class else { return };
        if let Some(sum) = sums.get(&ClassId(id as u32)).filter(|sum| sum.blocks != 0) {
            *stats = block_stats(sum, clock);
        }
        *usage = is_counted.then(|| used.finish(stats, points));
    });
}
