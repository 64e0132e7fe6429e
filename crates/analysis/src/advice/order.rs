//! Searches for an order of members in which a visit touches few lines.

use super::affinity::{Affinity, Fields};
use super::layout::Record;
use super::members::{LINE, Members};
use std::cmp::Reverse;

/// Members are grouped by which of this many patterns they are in.
const GROUPING_PATTERNS: usize = 8;
/// A rarer pattern does not split a group.
const LEAST_SHARE: f64 = 0.02;
const MOST_MOVED_GROUPS: usize = 10;
const ROUNDS: usize = 2;

/// Units that are used together stay together, and their groups are moved about while that saves lines.
pub fn by_affinity(members: &Members, affinity: &Affinity) -> Record {
    let lay_out = |groups: &[Vec<usize>]| {
        let mut record = Record::pinned(members);
        record.pack(members, &groups.concat());
        record.close(members)
    };
    // A small price on size and on distance settles ties, and counts when the objects come to start elsewhere.
    let cost = |record: &Record| {
        let visits = affinity.patterns.iter().map(|&(fields, share)| {
            share * (lines(record, affinity, fields) + 0.05 * span(record, affinity, fields) as f64 / LINE as f64)
        });
        visits.sum::<f64>() + 0.2 * record.size as f64 / members.ty.size as f64
    };
    let mut groups = groups(members, affinity);
    let (mut best, movable) = (cost(&lay_out(&groups)), groups.len().min(MOST_MOVED_GROUPS));
    for _ in 0..ROUNDS {
        let before = best;
        for (from, to) in (0..movable).flat_map(|from| (0..movable).map(move |to| (from, to))) {
            let mut trial = groups.clone();
            let moved = trial.remove(from);
            trial.insert(to, moved);
            if let cost = cost(&lay_out(&trial))
                && cost < best - 0.01
            {
                (best, groups) = (cost, trial);
            }
        }
        if best == before {
            break;
        }
    }
    lay_out(&groups)
}

/// The order with no holes.
pub fn by_alignment(members: &Members, affinity: &Affinity) -> Record {
    let mut record = Record::pinned(members);
    record.pack(members, &most_aligned_first(members, groups(members, affinity).concat()));
    record.close(members)
}

pub fn most_aligned_first(members: &Members, mut units: Vec<usize>) -> Vec<usize> {
    units.sort_by_key(|&unit| Reverse(members.align_of(unit)));
    units
}

/// Those of the most frequent pattern come first, and those of none last.
fn groups(members: &Members, affinity: &Affinity) -> Vec<Vec<usize>> {
    let frequent = || affinity.patterns.iter().take(GROUPING_PATTERNS).filter(|(_, share)| *share >= LEAST_SHARE);
    let signature = |unit: usize| {
        let fields = affinity.of_unit(members, unit);
        let patterns = frequent().fold(0u32, |bits, (pattern, _)| bits << 1 | u32::from(pattern & fields != 0));
        (patterns, fields != 0)
    };
    let mut units: Vec<_> = (0..members.units.len()).map(|unit| (Reverse(signature(unit)), unit)).collect();
    units.sort_unstable();
    let groups = units.chunk_by(|a, b| a.0 == b.0).map(|group| group.iter().map(|(_, unit)| *unit).collect());
    groups.map(|group| most_aligned_first(members, group)).collect()
}

fn touched(record: &Record, affinity: &Affinity, fields: Fields) -> impl Iterator<Item = (u64, u64)> {
    record.slots.iter().filter(move |slot| affinity.bits[slot.field] & fields != 0).map(|slot| {
        let (start, extent) = (slot.bits.start / 8, &affinity.extents[slot.field]);
        (start + extent.start, start + extent.end)
    })
}

fn span(record: &Record, affinity: &Affinity, fields: Fields) -> u64 {
    let ends = touched(record, affinity, fields).reduce(|all, next| (all.0.min(next.0), all.1.max(next.1)));
    ends.map_or(0, |(start, end)| end - start)
}

/// How many lines hold these fields, on average over where the objects start.
pub fn lines(record: &Record, affinity: &Affinity, fields: Fields) -> f64 {
    let touched: Vec<_> = touched(record, affinity, fields).collect();
    let (mut sum, mut all) = (0.0, 0.0);
    for &(phase, share) in &affinity.phases {
        let (mut count, mut next) = (0, 0);
        for &(start, end) in &touched {
            let (first, after) = (((phase + start) / LINE).max(next), (phase + end).div_ceil(LINE).max(next));
            (count, next) = (count + after.saturating_sub(first), after);
        }
        (sum, all) = (sum + share * count as f64, all + share);
    }
    if all > 0.0 { sum / all } else { 0.0 }
}
