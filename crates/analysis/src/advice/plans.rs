//! The layouts that are worth a replay.

use super::Remedy;
use super::affinity::Affinity;
use super::layout::Record;
use super::members::Members;
use super::order::{by_affinity, by_alignment, lines, most_aligned_first};
use crate::sharing;
use memops_profile::FieldRole;

/// A type can be taken apart only when nearly all its misses are on objects that are inside no other.
const NEARLY_ALL: f64 = 0.9;
/// Members that take more of the misses between them are not cold, however few each takes.
const MOST_ON_COLD: f64 = 0.25;
const MOST_COLUMNS: usize = 32;

pub struct Plan {
    pub remedy: Remedy,
    /// The first takes the place of the type.
    pub records: Vec<Record>,
}

/// From the least work for the user to the most.
pub fn for_locality(members: &Members, affinity: &Affinity) -> Vec<Plan> {
    let (present, grouped, dense) =
        (members.present(), by_affinity(members, affinity), by_alignment(members, affinity));
    let cost = |record| affinity.patterns.iter().map(|&(fields, share)| share * lines(record, affinity, fields)).sum();
    let (now, then): (f64, f64) = (cost(&present), cost(&grouped));
    let is_denser = dense.size < grouped.size.min(present.size);
    let may_help = then < 0.98 * now || grouped.size < present.size;
    let orders = [may_help.then_some(grouped), is_denser.then_some(dense)].into_iter().flatten();
    let mut plans: Vec<_> = orders.map(|record| Plan { remedy: Remedy::Reorder, records: vec![record] }).collect();
    if affinity.outermost >= NEARLY_ALL && members.tail.is_none() {
        plans.extend(split(members, affinity));
        plans.extend(columns(members, affinity));
    }
    plans
}

fn split(members: &Members, affinity: &Affinity) -> Option<Plan> {
    let units = most_aligned_first(members, (0..members.units.len()).collect());
    let (hot, cold): (Vec<_>, Vec<_>) =
        units.iter().partition(|&&unit| members.units[unit].clone().any(|field| affinity.is_hot(field)));
    let (mut first, mut second) = (Record::pinned(members), Record::empty());
    first.pack(members, &hot);
    second.pack(members, &cold);
    let on_cold: f64 = second.slots.iter().map(|slot| affinity.recorded_misses[slot.field]).sum();
    let is_divided = first.size > 0 && second.size > 0 && on_cold <= MOST_ON_COLD;
    if affinity.in_arrays < NEARLY_ALL {
        first.push_link();
    }
    (is_divided && first.size < members.ty.size).then(|| Plan { remedy: Remedy::Split, records: vec![first, second] })
}

fn columns(members: &Members, affinity: &Affinity) -> Option<Plan> {
    let is_plain = members.fields().iter().all(|field| {
        field.role == FieldRole::Member && field.bits.is_none() && !field.name.is_empty() && {
            members.profile.ty(field.ty).size > 0
        }
    });
    let count = members.fields().len();
    if !is_plain || affinity.in_arrays < NEARLY_ALL || !(2..=MOST_COLUMNS).contains(&count) {
        return None;
    }
    let column = |field| {
        let mut record = Record::empty();
        record.push_field(members, field, None);
        record
    };
    Some(Plan { remedy: Remedy::StructOfArrays, records: (0..count).map(column).collect() })
}

/// Gathers what each set of threads writes, and starts a line for it. Everything else keeps its order.
/// Also gives the modelled transfers that this ends.
pub fn for_sharing(members: &Members) -> Option<(Plan, u64)> {
    let (profile, line) = (members.profile, sharing::line_bytes(members.profile));
    let (mut sets, mut transfers) = (vec![None; members.fields().len()], 0u64);
    for (number, group) in sharing::groups(profile).enumerate() {
        if let Some((_, fields)) = sharing::parting(profile, group).filter(|(record, _)| *record == members.id) {
            fields.into_iter().for_each(|(field, writers)| _ = sets[field].get_or_insert((number, writers)));
            transfers = transfers.saturating_add(group.transfers);
        }
    }
    let set_of = |unit: usize| members.units[unit].clone().find_map(|field| sets[field]);
    let line_of = |unit: usize| members.fields()[members.units[unit].start].offset / line;
    let (mut order, mut aligned) = (Vec::new(), Vec::new());
    // The line that the latest set was on, until a member from a later line has been kept away from it.
    let mut guarded = sets[..members.pinned].iter().any(Option::is_some).then_some(0);
    for unit in 0..members.units.len() {
        match set_of(unit) {
            Some(_) if order.contains(&unit) => {}
            Some(set) => {
                let is_first = guarded.is_none() && aligned.is_empty();
                aligned.extend((!is_first).then_some((unit, line)));
                order.extend((unit..members.units.len()).filter(|&later| set_of(later) == Some(set)));
                guarded = Some(line_of(unit));
            }
            None => {
                if !aligned.is_empty() && guarded.take_if(|shared| line_of(unit) > *shared).is_some() {
                    aligned.push((unit, line));
                }
                order.push(unit);
            }
        }
    }
    let record = Record::whole(members, &order, &aligned);
    let can_align =
        record.slots.iter().all(|slot| slot.aligned.is_none() || members.fields()[slot.field].bits.is_none());
    (can_align && !aligned.is_empty()).then(|| (Plan { remedy: Remedy::Separate, records: vec![record] }, transfers))
}
