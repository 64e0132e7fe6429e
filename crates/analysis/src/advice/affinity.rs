//! Which members are used together, in the visits to an object that miss.

use super::members::{LINE, Members};
use super::relocate::Relocation;
use super::replay::{Fetches, Replay};
use memops_profile::advice::Placement;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A visit to an object ends after this many accesses to others.
const VISIT_GAP: usize = 128;
/// A member is hot when this share of the visits use it, or of the misses are on it.
const HOT: f64 = 0.15;
const MOST_PATTERNS: usize = 24;
const MOST_PHASES: usize = 8;
const FEWEST_EVICTIONS: u64 = 100;

/// A set of fields, by the bits that [`Affinity::bits`] gives them.
pub type Fields = u128;

#[derive(Default)]
pub struct Affinity {
    /// By field. Zero for one that no window touches.
    pub bits: Vec<Fields>,
    /// By field: the bytes of it that are touched.
    pub extents: Vec<Range<u64>>,
    /// The fields of a visit, and the share of the visits that are like it. Most frequent first.
    pub patterns: Vec<(Fields, f64)>,
    /// Where in a line the objects start, and the share that do.
    pub phases: Vec<(u64, f64)>,
    /// The share of the misses that are on elements of arrays, and on objects that are inside no other.
    pub in_arrays: f64,
    pub outermost: f64,
    /// The share of the fetched bytes that were used before their line left the cache.
    pub used: Option<f64>,
    /// By field. These are of the whole run, and make up for a phase that the windows happened to skip.
    pub recorded_misses: Vec<f64>,
}

/// How much of some fetched lines was used.
#[derive(Default)]
pub struct Usage {
    evictions: u64,
    fetched: f64,
    used: f64,
}

impl Usage {
    pub fn add(&mut self, fetches: &Fetches, scale: f64) {
        self.evictions += fetches.evicted;
        self.fetched += (fetches.evicted * LINE) as f64 * scale;
        self.used += fetches.used_bytes as f64 * scale;
    }

    pub fn share(&self) -> Option<f64> {
        (self.evictions >= FEWEST_EVICTIONS && self.fetched > 0.0).then(|| self.used / self.fetched)
    }
}

#[derive(Clone, Copy, Default)]
struct Visit {
    fields: Fields,
    latest: usize,
    missed: bool,
}

impl Affinity {
    pub fn of(members: &Members, replay: &Replay) -> Self {
        let present = [members.present()];
        let relocation = Relocation::new(members, &present);
        let count = members.fields().len();
        let mut affinity = Self { bits: vec![0; count], extents: vec![0..0; count], ..Self::default() };
        let (mut patterns, mut phases) = (FxHashMap::default(), FxHashMap::default());
        let (mut misses, mut usage) = (0.0, Usage::default());
        for replayed in &replay.windows {
            // By touch: where in its object each one of the type starts, and the fields touched there.
            let mut reaches: Vec<Vec<(u64, Fields)>> = Vec::new();
            for (touch, fetches) in replayed.window.touches.iter().zip(&replayed.fetches) {
                let pieces = relocation.pieces(touch).unwrap_or_default();
                let own = pieces.iter().filter_map(|piece| {
                    let (start, field, inner) = piece.member?;
                    Some((start, affinity.note(field, inner..inner + piece.length)))
                });
                reaches.push(own.collect());
                if reaches.last().is_some_and(|reach| !reach.is_empty()) {
                    let weight = fetches.misses as f64 * replayed.scale;
                    let is_outermost = touch.ty == Some(members.id) && touch.placement != Placement::Fixed;
                    let is_element = is_outermost && matches!(touch.placement, Placement::Array { .. });
                    affinity.outermost += if is_outermost { weight } else { 0.0 };
                    affinity.in_arrays += if is_element { weight } else { 0.0 };
                    misses += weight;
                    usage.add(fetches, replayed.scale);
                }
            }
            let mut end = |object: u64, visit: Visit| {
                if visit.missed {
                    *patterns.entry(visit.fields).or_default() += replayed.scale;
                    *phases.entry(object % LINE).or_default() += replayed.scale;
                }
            };
            let mut open: FxHashMap<u64, Visit> = FxHashMap::default();
            for (index, &(touch, object)) in replayed.accesses.iter().enumerate().skip(replayed.warm) {
                for &(start, fields) in &reaches[touch as usize] {
                    let object = object.wrapping_add(start);
                    let visit = open.entry(object).or_default();
                    if index - visit.latest > VISIT_GAP {
                        end(object, std::mem::take(visit));
                    }
                    let missed = visit.missed || replayed.misses[index] > 0;
                    *visit = Visit { fields: visit.fields | fields, latest: index, missed };
                }
            }
            open.into_iter().for_each(|(object, visit)| end(object, visit));
        }
        Self {
            patterns: shares(patterns, MOST_PATTERNS),
            phases: shares(phases, MOST_PHASES),
            in_arrays: affinity.in_arrays / f64::max(misses, 1.0),
            outermost: affinity.outermost / f64::max(misses, 1.0),
            used: usage.share(),
            recorded_misses: super::predict::shares_of_fields(members.profile, members.id),
            ..affinity
        }
    }

    /// Returns the field's bit. When they run out, the remaining fields have the last one in common.
    fn note(&mut self, field: usize, bytes: Range<u64>) -> Fields {
        if self.bits[field] == 0 {
            let taken = self.bits.iter().filter(|&&bit| bit != 0).count() as u32;
            (self.bits[field], self.extents[field]) = (1 << taken.min(Fields::BITS - 1), bytes.clone());
        }
        let known = &self.extents[field];
        self.extents[field] = known.start.min(bytes.start)..known.end.max(bytes.end);
        self.bits[field]
    }

    pub fn of_unit(&self, members: &Members, unit: usize) -> Fields {
        members.units[unit].clone().fold(0, |all, field| all | self.bits[field])
    }

    pub fn is_hot(&self, field: usize) -> bool {
        let visits = self.patterns.iter().filter(|(pattern, _)| pattern & self.bits[field] != 0);
        self.recorded_misses[field].max(visits.map(|(_, share)| share).sum()) >= HOT
    }
}

/// The largest few, each as its share of all.
fn shares<K: Ord>(weights: FxHashMap<K, f64>, most: usize) -> Vec<(K, f64)> {
    let all: f64 = weights.values().sum();
    let mut shares: Vec<_> = weights.into_iter().map(|(key, weight)| (key, weight / all.max(1e-9))).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    shares.truncate(most);
    shares
}
