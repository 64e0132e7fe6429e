//! One type's members, in offset order, each with its counts.

use super::usage::Usage;
use crate::sharing::Kind;
use crate::words::total;
use crate::{Measured, SourceTally, Tally, linker};
use memops_profile::{Counts, Field, FieldRole, Profile, RecordKind, Shape, Type, TypeId};
use serde::{Serialize, Serializer};

/// Nested unions can have millions of leaves. Past this many members, one that nothing touched is not opened.
const MAX_MEMBERS: usize = 20_000;

#[derive(Serialize)]
pub struct Layout<'a> {
    #[serde(skip)]
    pub id: TypeId,
    #[serde(skip)]
    pub ty: &'a Type,
    pub name: &'a str,
    pub size: u64,
    pub align: u64,
    /// How many were allocated or defined on their own or in arrays, where that is known.
    pub objects: Option<u64>,
    #[serde(flatten)]
    pub tally: Tally,
    /// The share of the bytes fetched for it that were used before their line left the modelled cache.
    pub used_share: Option<f64>,
    /// The dynamic linker made most of the accesses.
    pub dynamic_linker: bool,
    /// The accesses to the whole of a union or an enum that select no arm.
    #[serde(skip)]
    pub no_arm: Option<Tally>,
    /// Other objects of this type lie in other types, which have their counts.
    #[serde(skip)]
    pub also_embedded: bool,
    /// The type's own fields. JSON has the leaves instead.
    #[serde(rename = "members", serialize_with = "serialize_leaves")]
    pub fields: Vec<Member<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Idle {
    NeverRead,
    NeverTouched,
}

#[derive(Clone, Serialize)]
pub struct Member<'a> {
    #[serde(skip)]
    pub field: &'a Field,
    /// The member's type, or what its arrays and transparent wrappers hold.
    #[serde(skip)]
    pub element: &'a Type,
    /// False for an empty class, a marker type, and an arm of an enum that has no fields.
    #[serde(skip)]
    pub holds_data: bool,
    pub path: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// From the start of the outermost type, in the first element of any array on the way.
    pub offset: u64,
    pub size: u64,
    pub bit_offset: Option<u32>,
    pub bit_size: Option<u32>,
    #[serde(flatten)]
    pub tally: Tally,
    pub idle: Option<Idle>,
    pub sharing: Option<Kind>,
    pub sources: Vec<SourceTally<'a>>,
    /// The part of `tally` that goes to none of `fields`.
    #[serde(skip)]
    pub no_arm: Option<Tally>,
    /// Empty for a leaf.
    #[serde(skip)]
    pub fields: Vec<Member<'a>>,
}

impl<'a> Layout<'a> {
    /// `elsewhere` is the usage of this type inside others, where `usage` leaves that out.
    pub(super) fn new(
        profile: &'a Profile,
        measured: Measured,
        id: TypeId,
        usage: &Usage,
        elsewhere: Option<&Usage>,
    ) -> Self {
        let ty = profile.ty(id);
        let objects = profile.processes.iter().flat_map(|process| &process.objects).filter(|(of, _)| *of == id);
        let mut builder = Builder { profile, measured, room: MAX_MEMBERS };
        let parent = Parent { path: "", offset: 0, usage: Some(usage), elsewhere, shared: Counts::default() };
        Self {
            id,
            ty,
            name: profile.type_name(id),
            size: ty.size,
            align: ty.align,
            objects: Some(total(objects.map(|(_, count)| *count))).filter(|count| *count > 0),
            tally: measured.tally(usage.counts),
            used_share: None,
            dynamic_linker: linker::dominates(profile, usage.counts, &usage.code),
            no_arm: builder.no_arm(Some(usage)),
            also_embedded: elsewhere.is_some(),
            fields: builder.members(ty, &parent),
        }
    }

    /// The members with no members of their own, and each union that has counts of its own, in offset order.
    pub fn leaves(&self) -> Vec<Member<'a>> {
        leaves(&self.fields)
    }
}

fn leaves<'a>(fields: &[Member<'a>]) -> Vec<Member<'a>> {
    fn collect<'a>(members: &[Member<'a>], leaves: &mut Vec<Member<'a>>) {
        for member in members {
            if member.fields.is_empty() && !member.field.step().is_empty() {
                leaves.push(member.clone());
            } else if let Some(tally) = member.no_arm {
                leaves.push(Member { tally, fields: Vec::new(), ..member.clone() });
            }
            collect(&member.fields, leaves);
        }
    }
    let mut found = Vec::new();
    collect(fields, &mut found);
    found.sort_by_key(|member| (member.offset, member.bit_offset));
    found
}

fn serialize_leaves<S: Serializer>(fields: &[Member], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(leaves(fields))
}

fn part(usage: Option<&Usage>, field: u32) -> Option<&Usage> {
    usage?.fields.get(&field)
}

#[derive(Clone, Copy)]
struct Parent<'p> {
    path: &'p str,
    offset: u64,
    usage: Option<&'p Usage>,
    elsewhere: Option<&'p Usage>,
    /// Accesses to the enclosing records as a whole, any of which may have touched a member.
    shared: Counts,
}

struct Builder<'a> {
    profile: &'a Profile,
    measured: Measured,
    room: usize,
}

impl<'a> Builder<'a> {
    fn members(&mut self, record: &'a Type, parent: &Parent) -> Vec<Member<'a>> {
        let mut shared = parent.shared;
        for usage in [parent.usage, parent.elsewhere].into_iter().flatten() {
            // What one arm of a union stores, another may load.
            let through_other_arms = Counts { reads: usage.counts.reads, ..Counts::default() };
            shared += usage.own;
            if record.record_kind() == Some(RecordKind::Union) {
                shared += through_other_arms;
            }
        }
        let parent = Parent { shared, ..*parent };
        self.room = self.room.saturating_sub(record.fields().len());
        let mut members: Vec<_> =
            (0..).zip(record.fields()).map(|(index, field)| self.member(field, index, &parent)).collect();
        members.sort_by_key(|member| (member.offset, member.bit_offset));
        members
    }

    fn member(&mut self, field: &'a Field, index: u32, parent: &Parent) -> Member<'a> {
        let ty = self.profile.ty(field.ty);
        let (usage, elsewhere) = (part(parent.usage, index), part(parent.elsewhere, index));
        let dot = if parent.path.is_empty() || field.step().is_empty() { "" } else { "." };
        let path = format!("{}{dot}{}", parent.path, field.step());
        let offset = parent.offset + field.offset;
        let whole = Parent { path: &path, offset, usage, elsewhere, shared: parent.shared };
        let (inside, element, is_array) = self.through_wrappers(field.ty, whole);
        let opens = (field.step().is_empty() || field.role == FieldRole::Variant || !self.profile.is_leaf(element))
            && (self.room > 0 || usage.is_some());
        let (element, inner_path) =
            (self.profile.ty(element), if is_array { format!("{path}[]") } else { path.clone() });
        let fields = if opens { self.members(element, &Parent { path: &inner_path, ..inside }) } else { Vec::new() };
        let (idle, no_arm) = (self.idle(&whole), self.no_arm(inside.usage).filter(|_| !fields.is_empty()));
        let holds_data = self.profile.holds_data(ty) && !(field.role == FieldRole::Variant && fields.is_empty());
        Member {
            field,
            element,
            holds_data,
            path,
            type_name: format!("{}{}", field.spelling.0, field.spelling.1),
            offset,
            size: ty.size,
            bit_offset: field.bits.map(|bits| bits.offset),
            bit_size: field.bits.map(|bits| bits.size),
            tally: self.measured.tally(usage.map(|usage| usage.counts).unwrap_or_default()),
            idle: idle.filter(|_| holds_data),
            sharing: usage.and_then(|usage| usage.sharing),
            sources: SourceTally::busiest(self.profile, self.measured, usage.map_or(&[], |usage| &usage.code)),
            no_arm,
            fields,
        }
    }

    /// What lies inside a member's arrays and transparent wrappers, its type, and whether there was an array.
    fn through_wrappers<'p>(&self, mut ty: TypeId, mut at: Parent<'p>) -> (Parent<'p>, TypeId, bool) {
        let mut is_array = false;
        loop {
            is_array |= matches!(self.profile.ty(ty).shape, Shape::Array { .. });
            ty = self.profile.element_of(ty);
            let Some((index, value)) = self.profile.ty(ty).wrapped() else { return (at, ty, is_array) };
            [at.usage, at.elsewhere].into_iter().flatten().for_each(|usage| at.shared += usage.own);
            (at.usage, at.elsewhere) = (part(at.usage, index), part(at.elsewhere, index));
            (at.offset, ty) = (at.offset + value.offset, value.ty);
        }
    }

    fn no_arm(&self, usage: Option<&Usage>) -> Option<Tally> {
        usage.map(|usage| self.measured.tally(usage.own)).filter(|tally| tally.heat() > 0)
    }

    fn idle(&self, member: &Parent) -> Option<Idle> {
        let mut counts = member.shared;
        [member.usage, member.elsewhere].into_iter().flatten().for_each(|usage| counts += usage.counts);
        match (counts.reads, counts.writes) {
            (0, 0) if self.measured.accesses => Some(Idle::NeverTouched),
            (0, _) if self.measured.accesses => Some(Idle::NeverRead),
            _ => None,
        }
    }
}
