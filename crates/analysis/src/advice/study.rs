//! Chooses the types to study, and puts together the advice on each.

use super::affinity::Affinity;
use super::definition::definition;
use super::idle::{self, LEAST_WASTE, NeverRead};
use super::members::{Members, is_own};
use super::plans::{self, Plan};
use super::predict::{self, Misses};
use super::relocate::Relocation;
use super::replay::Replay;
use super::{Advice, Proposal, Remedy, Together, order};
use crate::{names, sharing};
use memops_profile::{Field, FieldRole, Language, Profile, TypeId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// A rarer set of members is not listed as used together.
const LEAST_SHARE: f64 = 0.05;

const NOT_OWN: &str = "its definition is not the program's own to reorder";
const FIXED: &str = "its layout does not follow from the order of its members alone, as when it is packed";
const PADDED: &str = "it seems to be padded to keep threads apart, which packing would undo";
const SHARED: &str = "its objects are falsely shared, and `memops report sharing` has the fix";

pub fn chosen<'a>(profile: &'a Profile, ids: &[TypeId]) -> Vec<Advice<'a>> {
    study(profile, ids, ids.len(), &predict::misses(profile))
}

/// The types with something to gain, most first. Up to `replayed` of them are chosen for their misses.
pub fn promising(profile: &Profile, replayed: usize) -> Vec<Advice<'_>> {
    let misses = predict::misses(profile);
    let mut ids = predict::most_missed(profile, &misses);
    ids.truncate(replayed);
    let replayed = ids.len();
    let shared = sharing::groups(profile).filter_map(|group| Some(sharing::parting(profile, group)?.0));
    for id in shared.filter(|&id| is_own(profile, id)).chain(idle::largest(profile)) {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    let mut advice = study(profile, &ids, replayed, &misses);
    advice.retain(|advice| !advice.proposals.is_empty() || advice.idle.cost_ns() >= LEAST_WASTE);
    advice.sort_by_key(|advice| {
        let first = advice.proposals.first();
        let separates = first.is_some_and(|proposal| proposal.kind == Remedy::Separate);
        Reverse((separates, first.map(|proposal| proposal.transfers_removed), advice.gain(), advice.idle.cost_ns()))
    });
    advice
}

/// Only the first `replayed` types are worth a replay.
fn study<'a>(
    profile: &'a Profile,
    ids: &[TypeId],
    replayed: usize,
    misses: &FxHashMap<TypeId, Misses>,
) -> Vec<Advice<'a>> {
    let (replay, idle) =
        rayon::join(|| (replayed > 0).then(|| Replay::new(profile)).flatten(), || idle::never_read(profile, ids));
    let one = |(index, (&id, idle)): (usize, (&TypeId, NeverRead))| {
        let replay = replay.as_ref().filter(|_| index < replayed);
        Advice::new(profile, id, idle, misses.get(&id).copied().unwrap_or_default(), replay)
    };
    ids.par_iter().zip(idle).enumerate().map(one).collect()
}

impl<'a> Advice<'a> {
    fn new(profile: &'a Profile, id: TypeId, idle: NeverRead, misses: Misses, replay: Option<&Replay>) -> Self {
        let (ty, before) = (profile.ty(id), profile.run.cache.map(|_| misses.all));
        let mut advice = Self {
            id,
            name: profile.type_name(id),
            language: ty.language,
            size: ty.size,
            order: member_names(profile, ty.fields().iter()),
            never_read: member_names(profile, idle.fields.iter().map(|&field| &ty.fields()[field])),
            l1_misses_before: before,
            l1_misses_after: before,
            used_share: None,
            used_together: Vec::new(),
            proposals: Vec::new(),
            obstacle: None,
            idle,
        };
        match Members::of(profile, id) {
            Some(members) => advice.propose(&members, misses, replay),
            None => advice.obstacle = Some(if is_own(profile, id) { FIXED } else { NOT_OWN }),
        }
        advice
    }

    fn propose(&mut self, members: &Members, misses: Misses, replay: Option<&Replay>) {
        let affinity = replay.map(|replay| Affinity::of(members, replay));
        if let Some(affinity) = &affinity {
            (self.used_share, self.used_together) = (affinity.used, together(members, affinity));
        }
        let is_falsely_shared = |(_, kind): &(_, sharing::Kind)| *kind == sharing::Kind::False;
        if let Some((plan, transfers)) = plans::for_sharing(members) {
            let outcome = replay.map(|replay| replay.under(&Relocation::new(members, &plan.records)));
            let spared = transfers.min(misses.all - misses.movable);
            let after = self.l1_misses_before.map(|_| misses.after(&outcome.unwrap_or_default()) - spared);
            self.add(members, &plan, after, None);
            self.proposals[0].transfers_removed = after.map(|_| transfers);
        } else if sharing::contended(members.profile, members.id).iter().any(is_falsely_shared) {
            self.obstacle = Some(SHARED);
        } else if members.separates_threads() {
            self.obstacle = Some(PADDED);
        } else if let (Some(affinity), Some(replay)) = (&affinity, replay) {
            for (plan, after) in predict::worthwhile(members, plans::for_locality(members, affinity), misses, replay) {
                self.add(members, &plan, Some(after), Some(affinity));
            }
        }
    }

    fn add(&mut self, members: &Members, plan: &Plan, after: Option<u64>, affinity: Option<&Affinity>) {
        let first = &plan.records[0];
        if matches!(plan.remedy, Remedy::Separate | Remedy::Reorder) {
            self.order = member_names(members.profile, first.slots.iter().map(|slot| &members.fields()[slot.field]));
            self.l1_misses_after = after;
        }
        let comment = |field: usize| match () {
            _ if self.idle.fields.contains(&field) => "never read",
            _ if affinity.is_some_and(|affinity| affinity.is_hot(field)) => "hot",
            _ if field < members.pinned => "stays first: it may be a common header",
            _ => "",
        };
        let note = match (plan.remedy, self.language) {
            (Remedy::Separate, Language::C) => Some(format!("On the heap, use aligned_alloc({}, ...).", first.align)),
            (Remedy::Split, _) if first.link.is_some() => {
                Some("Allocate the cold parts apart from the hot ones, from an array or a pool of their own.".into())
            }
            (Remedy::Split, _) => Some("Keep the cold parts in a second array, at the same indexes.".into()),
            (Remedy::StructOfArrays, _) => Some("Give each member an array, with the same indexes.".into()),
            (_, Language::Cpp) => {
                Some("Keep the functions and access specifiers. Members are constructed in this order.".into())
            }
            _ => None,
        };
        self.proposals.push(Proposal {
            kind: plan.remedy,
            size: (plan.remedy != Remedy::StructOfArrays).then_some(first.size),
            l1_misses_after: after,
            transfers_removed: None,
            records: plan
                .records
                .iter()
                .map(|record| (record.size, record.slots.iter().map(|slot| (slot.field, slot.bytes())).collect()))
                .collect(),
            definition: definition(members, plan, &comment),
            note,
        });
    }

    /// The misses that the first proposal saves.
    pub(super) fn gain(&self) -> u64 {
        let after = self.proposals.first().and_then(|proposal| proposal.l1_misses_after);
        self.l1_misses_before.zip(after).map_or(0, |(before, after)| before.saturating_sub(after))
    }
}

fn together(members: &Members, affinity: &Affinity) -> Vec<Together> {
    let present = members.present();
    let frequent = affinity.patterns.iter().filter(|(_, share)| *share >= LEAST_SHARE);
    let describe = |&(fields, share): &(u128, f64)| {
        let used = members.fields().iter().zip(&affinity.bits).filter(|(_, bit)| *bit & fields != 0);
        let names = used.flat_map(|(field, _)| match field.role {
            FieldRole::Member | FieldRole::VtablePointer => member_names(members.profile, [field].into_iter()),
            _ => vec![names::tidy(&field.spelling.0)],
        });
        Together { members: names.collect(), share, lines: order::lines(&present, affinity, fields) }
    };
    frequent.map(describe).collect()
}

/// The members of a base class or of an anonymous struct or union go by their own names.
fn member_names<'f>(profile: &'f Profile, fields: impl Iterator<Item = &'f Field>) -> Vec<String> {
    const MOST_VISITS: usize = 10_000;
    let mut pending: Vec<_> = fields.collect();
    pending.reverse();
    let mut found = Vec::new();
    for _ in 0..MOST_VISITS {
        let Some(field) = pending.pop() else { break };
        match field.step() {
            "" => pending.extend(profile.ty(field.ty).fields().iter().rev()),
            name => found.push(name.to_owned()),
        }
    }
    found
}
