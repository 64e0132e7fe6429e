//! From the misses that were recorded to those that a plan would leave.

use super::Remedy;
use super::members::{Members, is_own};
use super::plans::Plan;
use super::relocate::Relocation;
use super::replay::{Outcome, Replay};
use crate::types::records_on;
use crate::{coverage, words};
use memops_profile::{Profile, Subject, TypeId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A type is replayed when it has this many misses, and this share of all.
const FEWEST_MISSES: u64 = 10_000;
const LEAST_SHARE: f64 = 0.02;
/// A gain is noise below this share of the misses, or when it rests on fewer replayed misses than this.
const LEAST_GAIN: f64 = 0.1;
const LEAST_BASIS: u64 = 300;
/// Taking a type apart is more work, so it must gain this much on what comes before it.
const LEAST_FURTHER_GAIN: f64 = 0.25;

/// The recorded first-level misses of a type, wherever it is embedded.
#[derive(Clone, Copy, Default)]
pub struct Misses {
    pub all: u64,
    /// Those that depend on its layout: not in a large array inside it, and not caused by another thread.
    pub movable: u64,
}

pub fn misses(profile: &Profile) -> FxHashMap<TypeId, Misses> {
    let mut misses: FxHashMap<TypeId, Misses> = FxHashMap::default();
    for (subject, counts) in coverage::subjects(profile).filter(|(_, counts)| counts.l1_misses > 0) {
        let Subject::Members { ty, paths } = subject else { continue };
        let Some(path) = paths.first() else { continue };
        let fields = profile.fields_on(*ty, path).enumerate();
        let apart = fields.filter(|(_, (_, field))| profile.is_traced_apart(field.ty)).map(|(depth, _)| depth).last();
        for (depth, id) in records_on(profile, *ty, path) {
            let sum = misses.entry(id).or_default();
            sum.all = sum.all.saturating_add(counts.l1_misses);
            if apart.is_none_or(|apart| apart < depth) {
                sum.movable = sum.movable.saturating_add(counts.l1_misses.saturating_sub(counts.transfers));
            }
        }
    }
    misses
}

/// By field, its share of the recorded misses of a type.
pub fn shares_of_fields(profile: &Profile, id: TypeId) -> Vec<f64> {
    let mut misses = vec![0u64; profile.ty(id).fields().len()];
    for (subject, counts) in coverage::subjects(profile).filter(|(_, counts)| counts.l1_misses > 0) {
        if let Subject::Members { ty, paths } = subject
            && let Some(path) = paths.first()
            && let Some((depth, _)) = records_on(profile, *ty, path).find(|&(_, record)| record == id)
            && let Some(sum) = path.get(depth).and_then(|&field| misses.get_mut(field as usize))
        {
            *sum = sum.saturating_add(counts.l1_misses);
        }
    }
    let all = words::total(misses.iter().copied());
    misses.into_iter().map(|own| words::share(own, all)).collect()
}

/// The program's types with enough misses to matter, most first.
pub fn most_missed(profile: &Profile, misses: &FxHashMap<TypeId, Misses>) -> Vec<TypeId> {
    let all = words::total(coverage::accesses(profile).map(|access| access.counts.l1_misses));
    let matters = |own: u64| own >= FEWEST_MISSES && words::share(own, all) >= LEAST_SHARE;
    let mut ids: Vec<_> =
        misses.keys().copied().filter(|id| matters(misses[id].movable) && is_own(profile, *id)).collect();
    ids.sort_unstable_by_key(|id| (Reverse(misses[id].movable), *id));
    ids
}

impl Misses {
    pub fn after(self, outcome: &Outcome) -> u64 {
        let ratio =
            if outcome.basis >= LEAST_BASIS && outcome.own[0] > 0.0 { outcome.own[1] / outcome.own[0] } else { 1.0 };
        (self.all - self.movable).saturating_add((self.movable as f64 * ratio) as u64)
    }
}

/// The plans that gain more than noise and more than the simpler ones, each with the misses that it leaves.
pub fn worthwhile(members: &Members, plans: Vec<Plan>, misses: Misses, replay: &Replay) -> Vec<(Plan, u64)> {
    let mut kept: Vec<(Plan, u64)> = Vec::new();
    for plan in plans {
        let outcome = replay.under(&Relocation::new(members, &plan.records));
        let (after, best) = (misses.after(&outcome), kept.last().map_or(misses.all, |(_, after)| *after));
        let is_only_shifted = outcome.others[1] - outcome.others[0] > (outcome.own[0] - outcome.own[1]) / 2.0;
        let least = if plan.remedy == Remedy::Reorder { LEAST_GAIN } else { LEAST_FURTHER_GAIN };
        let gain = best.saturating_sub(after);
        if !is_only_shifted && words::share(gain, best) >= least && words::share(gain, misses.all) >= LEAST_GAIN {
            kept.retain(|(other, _)| other.remedy != plan.remedy);
            kept.push((plan, after));
        }
    }
    kept
}
