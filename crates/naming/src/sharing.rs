//! Names the uses of shared lines, and groups the lines that have the same places at fault.

use crate::join::Named;
use crate::lock;
use crate::process::ProcessNames;
use crate::statics::Data;
use memops_observed::sharing as observed;
use memops_observed::{Class, Offsets, SiteId, Spot};
use memops_profile::sharing::{Between, Group, Kind, Part, Sharing, Use};
use memops_profile::{MemberPath, TypeId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

const MOST_USES: usize = 64;

/// What one site touches at one spot.
struct Target {
    parts: Vec<Part>,
    /// How far the spot is into its block or variable, and into its outermost record.
    in_container: Option<u64>,
    in_record: Option<u64>,
}

type Targets = FxHashMap<(SiteId, Spot, u32), Rc<Target>>;
type NamedUse<'a> = (&'a observed::Use, Rc<Target>);

impl ProcessNames<'_> {
    pub fn sharing(&self) -> Option<Sharing> {
        let observed = self.observation.sharing.as_ref()?;
        let (mut groups, mut indexes, mut targets) =
            (Vec::<Group>::new(), FxHashMap::<_, usize>::default(), Targets::default());
        for line in &observed.lines {
            let mut uses: Vec<_> = line.uses.iter().map(|one| (one, self.target(one, &mut targets))).collect();
            uses.sort_by_key(|(one, _)| (one.address, one.thread));
            let group = self.group(line, &uses);
            match indexes.entry(group.key()) {
                Entry::Occupied(index) => Group::absorb(&mut groups[*index.get()], group),
                Entry::Vacant(index) => {
                    index.insert(groups.len());
                    groups.push(Group { uses: self.rows(observed, &uses), ..group });
                }
            }
        }
        let observed::Sharing { line_bytes, threshold, left_out, .. } = *observed;
        Some(Sharing { line_bytes, threshold, threads: observed.threads.len().max(1) as u64, groups, left_out })
    }

    fn target(&self, one: &observed::Use, known: &mut Targets) -> Rc<Target> {
        let find = || {
            let (named, _) = self.name(one.site, one.spot.class, Offsets::single(one.spot.offset), one.width.into());
            let locator = self.locator(one.site, one.spot, &named);
            let (block, in_container) = match self.class(one.spot.class) {
                Class::Heap { stack, .. } => (self.allocation_stack(*stack), Some(one.spot.offset)),
                Class::Static { start } if let Data::Variable(global) = &*self.data_at(one.spot) => {
                    (None, start.address.wrapping_add(one.spot.offset).checked_sub(global.bytes.start))
                }
                _ => (None, None),
            };
            let members = match named {
                Named::Members { ty, paths } => {
                    paths.into_iter().map(|path| Some((self.type_id(ty), path.into_vec()))).collect()
                }
                Named::Scalar { ty, .. } => vec![Some((self.type_id(ty), Vec::new()))],
                Named::Unknown(_) => vec![None],
            };
            let part = |member| Part { place: self.shared_place(one.spot, &member), member, block, writers: None };
            let mut parts: Vec<_> = members.into_iter().map(part).collect();
            parts.dedup_by(|a, b| a.place == b.place);
            let in_record = locator.and_then(|locator| locator.offset_in_object(one.spot.offset));
            Rc::new(Target { parts, in_container, in_record })
        };
        known.entry((one.site, one.spot, one.width)).or_insert_with(find).clone()
    }

    /// A member of one of the program's own types, or else whatever the object alone is known by.
    fn shared_place(&self, spot: Spot, member: &Option<(TypeId, MemberPath)>) -> String {
        let member = member.as_ref().filter(|(_, path)| !path.is_empty());
        let by_member =
            member.and_then(|(ty, path)| self.own_place(*ty, path)).filter(|place| !place.starts_with("__"));
        let by_object = || self.place(spot).filter(|place| place.contains("::"));
        by_member.or_else(by_object).unwrap_or_else(|| self.holder(spot))
    }

    /// One line as a group, without its uses.
    fn group(&self, line: &observed::Line, uses: &[NamedUse]) -> Group {
        let mut parts: Vec<(Part, BTreeSet<u32>)> = Vec::new();
        for (one, target) in uses {
            for part in &target.parts {
                let index = parts.iter().position(|(known, _)| known.place == part.place).unwrap_or(parts.len());
                parts.extend((index == parts.len()).then(|| (part.clone(), BTreeSet::new())));
                parts[index].1.extend((one.writes > 0).then_some(one.thread));
            }
        }
        let numbered = |(part, writers): &(Part, BTreeSet<u32>)| {
            let first = parts.iter().position(|(_, others)| others == writers && !writers.is_empty());
            Part { writers: first.map(|index| index as u32), ..part.clone() }
        };
        Group {
            kind: line.kind,
            between: if line.kind == Kind::True { Between::Members } else { self.between(uses) },
            parts: parts.iter().map(numbered).collect(),
            lines: 1,
            threads: uses.iter().map(|(one, _)| one.thread).collect::<BTreeSet<_>>().len() as u64,
            contended: line.contended,
            transfers: uses.iter().map(|(one, _)| one.transfers).sum(),
            uses: Vec::new(),
        }
    }

    fn between(&self, uses: &[NamedUse]) -> Between {
        let has_several = |depth: fn(&Target) -> Option<u64>| {
            let mut starts = uses.iter().filter_map(|(one, target)| Some(one.address.wrapping_sub(depth(target)?)));
            starts.next().is_some_and(|first| starts.any(|start| start != first))
        };
        if has_several(|target| target.in_container) {
            let is_static = matches!(self.class(uses[0].0.spot.class), Class::Static { .. });
            return if is_static { Between::Variables } else { Between::Blocks };
        }
        // With one place at fault, its uses can only be of different elements.
        let places: BTreeSet<_> = uses.iter().flat_map(|(_, target)| &target.parts).map(|part| &part.place).collect();
        if has_several(|target| target.in_record) || places.len() == 1 { Between::Elements } else { Between::Members }
    }

    /// The busiest uses, with those of one thread, place and source line as one.
    fn rows(&self, sharing: &observed::Sharing, uses: &[NamedUse]) -> Vec<Use> {
        let mut rows = BTreeMap::new();
        for (one, target) in uses {
            let (code, thread) = (self.code(one.site), &sharing.threads[one.thread as usize]);
            let frame = code.map(|code| lock(&self.namer.tables).top(code).0.clone()).unwrap_or_default();
            let place = target.parts.iter().map(|part| part.place.as_str()).collect::<Vec<_>>().join(", ");
            let offset = (one.address % u64::from(sharing.line_bytes)) as u32;
            let row = rows.entry((one.thread, place.clone(), frame.function, frame.line)).or_insert_with(|| {
                let (tid, thread) = (thread.tid, thread.name.clone());
                Use { tid, thread, place, offset, size: 0, reads: 0, writes: 0, transfers: 0, code }
            });
            row.size = row.size.max(offset + one.width - row.offset);
            row.reads += one.reads;
            row.writes += one.writes;
            row.transfers += one.transfers;
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by_key(|row| Reverse(row.reads + row.writes));
        rows.truncate(MOST_USES);
        rows
    }
}
