//! Members that the run never read.

use super::members::{is_own, is_padding};
use crate::types::{self, Idle};
use crate::{cost, coverage, words};
use memops_profile::{FieldRole, Profile, Subject, TypeId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Less than this, in bytes and writes together, is not worth a mention.
pub const LEAST_WASTE: u64 = 64 << 10;
const MOST_TYPES: usize = 12;

#[derive(Clone, Default)]
pub struct NeverRead {
    /// Indexes of top-level fields.
    pub fields: Vec<usize>,
    /// Of one object.
    pub bytes: u64,
    pub writes: u64,
    pub objects: u64,
}

impl NeverRead {
    pub fn all_bytes(&self) -> u64 {
        self.bytes.saturating_mul(self.objects)
    }

    pub fn cost_ns(&self) -> u64 {
        self.all_bytes().saturating_mul(cost::WASTED_BYTE_NS).saturating_add(self.writes)
    }
}

/// The program's types that take the most bytes and writes.
pub fn largest(profile: &Profile) -> Vec<TypeId> {
    let mut weights: FxHashMap<TypeId, u64> = FxHashMap::default();
    let sizes = profile.processes.iter().flat_map(|process| &process.objects);
    let writes = coverage::subjects(profile).filter_map(|(subject, counts)| match *subject {
        Subject::Members { ty, .. } => Some((ty, counts.writes)),
        _ => None,
    });
    for (id, weight) in sizes.map(|&(id, count)| (id, count.saturating_mul(profile.ty(id).size))).chain(writes) {
        let sum = weights.entry(id).or_default();
        *sum = sum.saturating_add(weight);
    }
    let mut types: Vec<_> =
        weights.into_iter().filter(|&(id, sum)| sum >= LEAST_WASTE && is_own(profile, id)).collect();
    types.sort_unstable_by_key(|&(id, weight)| (Reverse(weight), id));
    types.into_iter().take(MOST_TYPES).map(|(id, _)| id).collect()
}

pub fn never_read(profile: &Profile, ids: &[TypeId]) -> Vec<NeverRead> {
    let of_layout = |layout: types::Layout| {
        // When no member at all is read, the objects are output, or are read in a way that has no name.
        let is_read = layout.tally.reads.is_some_and(|reads| reads > 0);
        let idle = layout.fields.iter().filter(|member| {
            let is_data = member.field.role == FieldRole::Member && !member.field.name.is_empty();
            is_read && is_data && matches!(member.idle, Some(Idle::NeverRead | Idle::NeverTouched))
        });
        let index = |member: &types::Member| layout.ty.fields().iter().position(|field| field == member.field);
        let wasted = || idle.clone().filter(|member| !is_padding(member.field));
        NeverRead {
            fields: idle.clone().filter_map(index).collect(),
            bytes: words::total(wasted().filter(|member| member.bit_size.is_none()).map(|member| member.size)),
            writes: words::total(wasted().filter_map(|member| member.tally.writes)),
            objects: layout.objects.unwrap_or(0),
        }
    };
    types::summed_counts(profile, ids).into_iter().map(of_layout).collect()
}
