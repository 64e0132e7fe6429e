//! The views of a value at a place in the code, and the choice among those that disagree.

use super::Analysis;
use super::arguments::Callers;
use super::facts::{Fact, Sighting};
use super::locals::FrameVariable;
use super::values::{Form, FormId, NodeId, Spot, Value};
use super::view::{Located, View};
use crate::dwarf::ScopeId;
use crate::image::{Global, Image};
use crate::types::{Extent, Types};
use crate::x86::WORD;
use crate::{ScalarKind, Shape, Source};
use smallvec::SmallVec;

/// An index into a static array is believed to start fewer than this many elements in, as those of an unrolled loop do.
const MOST_UNROLLED: i64 = 8;

/// How directly a view speaks of a step. When views disagree, the lowest wins.
///
/// Variables come first, from the step's own inlined call outwards, and one that holds the value at the step before
/// one that holds it elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Static,
    InScope {
        depth: u32,
        elsewhere: bool,
    },
    Inherited,
    OutOfScope,
    Use,
    /// The function's callers all pass such an object.
    Passed,
    /// The view rests on an array that no index shows. The larger element is the better guide.
    Folded(std::cmp::Reverse<u64>),
}

pub(super) type Ranked = SmallVec<[(View, Rank); 4]>;
pub(super) type Chosen = SmallVec<[Located; 2]>;

#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub analysis: &'a Analysis,
    pub image: &'a Image,
    pub types: &'a Types,
    pub callers: Option<Callers<'a>>,
}

impl Query<'_> {
    /// Everything that is claimed about `value` at `spot`.
    pub fn views(&self, value: Value, spot: Spot) -> Ranked {
        self.views_of(&self.analysis.trace.values.form(value.form), value.offset, spot)
    }

    pub fn views_of(&self, form: &Form, offset: i64, spot: Spot) -> Ranked {
        let values = &self.analysis.trace.values;
        let all = (1u32 << form.terms().len()) - 1;
        let mut found = Ranked::new();
        for mask in (1..=all).rev() {
            let base = form.select(mask);
            if base.terms().iter().any(|term| term.1 == 1)
                && let Some(base) = values.find(&base)
            {
                self.add_views(&mut found, base, &form.select(all & !mask), offset, spot);
            }
        }
        found
    }

    /// Adds the views that an address has from the part of it that is `base`, when the rest is an index.
    fn add_views(&self, found: &mut Ranked, base: FormId, index: &Form, offset: i64, spot: Spot) {
        let Analysis { trace, facts, graph, .. } = self.analysis;
        let (start, offset) = (Value { form: base, offset: 0 }, self.first_offset(offset, index));
        let (node, on_stack) = (start.node(), trace.values.stack_base(start).is_some());
        let extended = |view: View| self.indexed(node.map_or(view, |node| self.with_extent(node, view)), index);
        // The frame's slots are used again and again, so a fact about one does not last.
        let lasts = |rank: &Rank| !on_stack || matches!(rank, Rank::InScope { .. });
        let mut later = SmallVec::<[(View, &Fact); 4]>::new();
        for fact in if on_stack { facts.near(base, offset) } else { facts.of(base) } {
            let is_inside = |view: &View| !on_stack || (0..self.types.size(view.ty)).contains(&view.offset);
            let Some(view) = fact.view.moved(offset).filter(is_inside).and_then(extended) else { continue };
            match self.rank_before(fact, spot) {
                Some(rank) => found.extend(lasts(&rank).then_some((view, rank))),
                None => later.push((view, fact)),
            }
        }
        if let Some(node) = node {
            let mut add = |view: Option<View>, rank| found.extend(view.and_then(extended).map(|view| (view, rank)));
            for view in self.analysis.inherited[node.index()].iter().flatten() {
                add(view.moved(offset), if view.global.is_some() { Rank::Static } else { Rank::Inherited });
            }
            add(self.global(node, offset, index), Rank::Static);
            if let Some((callers, argument)) = self.callers.and_then(|all| Some((all, self.analysis.parameter(node)?)))
            {
                add(callers(argument).view().and_then(|view| view.moved(offset)), Rank::Passed);
            }
            let variables = on_stack.then(|| self.frame_variables(start.plus(offset), spot));
            for variable in variables.into_iter().flatten().filter(|variable| !variable.indirect) {
                add(variable.view.moved(offset - variable.start.offset), self.scope_rank(variable.scope, spot, false));
            }
        }
        // Following the paths from here is slow, so it is left out for a fact that would add nothing.
        for (view, fact) in later {
            let ranks = fact.sightings.iter().map(|sighting| self.rank(fact, sighting, spot));
            if let Some(rank) = ranks.min().filter(lasts)
                && !found.iter().any(|(known, own)| *own <= rank && known.includes(&view))
                && fact.follows(graph, &trace.values, base, spot)
            {
                found.push((view, rank));
            }
        }
    }

    fn frame_variables(&self, address: Value, spot: Spot) -> impl Iterator<Item = &FrameVariable> {
        self.analysis.frame_variables_near(address).filter(move |variable| {
            let within = address.offset.wrapping_sub(variable.start.offset);
            (0..variable.size).contains(&within)
                && variable.start.form == address.form
                && variable.points.contains(&spot.point)
        })
    }

    fn scope_rank(&self, scope: ScopeId, spot: Spot, elsewhere: bool) -> Rank {
        let Analysis { function, scopes, .. } = self.analysis;
        let depth = function.as_ref().and_then(|function| function.distance(scopes[spot.point], scope));
        depth.map_or(Rank::OutOfScope, |depth| Rank::InScope { depth, elsewhere })
    }

    fn rank(&self, fact: &Fact, sighting: &Sighting, spot: Spot) -> Rank {
        match sighting.scope {
            Some(scope) => self.scope_rank(scope, spot, !sighting.points.contains(&spot.point)),
            None if fact.view.source == Source::Use => Rank::Use,
            None => Rank::Inherited,
        }
    }

    /// The best rank among the sightings that every path to `spot` passes.
    fn rank_before(&self, fact: &Fact, spot: Spot) -> Option<Rank> {
        let mut best = None;
        for sighting in &fact.sightings {
            let rank = self.rank(fact, sighting, spot);
            if best.is_none_or(|best| rank < best) && sighting.precedes(&self.analysis.graph, spot.block) {
                best = Some(rank);
            }
        }
        best
    }

    /// The offset at which an address starts, counting the first value of each loop counter in `index`.
    fn first_offset(&self, offset: i64, index: &Form) -> i64 {
        let start = |&(node, factor): &(NodeId, i32)| self.analysis.counter(node).first.wrapping_mul(factor.into());
        index.terms().iter().map(start).fold(offset, i64::wrapping_add)
    }

    fn strides(&self, index: &Form) -> impl Iterator<Item = u64> {
        let stride = |&(node, factor): &(NodeId, i32)| {
            self.analysis.counter(node).stride.saturating_mul(factor.unsigned_abs().into())
        };
        index.terms().iter().map(stride)
    }

    fn indexed(&self, view: View, index: &Form) -> Option<View> {
        if index.terms().is_empty() {
            return Some(view);
        }
        // An address in the module or the frame is no index.
        let is_base = |&(node, factor): &(NodeId, i32)| {
            factor == 1 && (node == NodeId::IMAGE || self.analysis.trace.values.is_slot(Value::of(node)))
        };
        if index.terms().iter().any(is_base) {
            return None;
        }
        self.strides(index).try_fold(view, |view, stride| view.stepped(self.types, stride))
    }

    /// The view of the variable at `offset` from an anchor.
    fn global(&self, anchor: NodeId, offset: i64, index: &Form) -> Option<View> {
        let at = match anchor {
            NodeId::IMAGE => Global { address: offset as u64, thread_local: false },
            NodeId::THREAD_BLOCK => Global { address: offset as u64, thread_local: true },
            // An executable's block ends at the thread pointer.
            NodeId::THREAD_POINTER if offset < 0 => {
                Global { address: self.image.file.thread_block_size()?.checked_add_signed(offset)?, thread_local: true }
            }
            _ => return None,
        };
        let variable = self.image.described(at)?;
        let offset = (at.address - variable.start.address) as i64;
        // An index less a constant, as in `handlers[c - 'a']`, starts before its array, in whatever lies there.
        if let Some(stride) = self.strides(index).min().filter(|&stride| stride > 0 && offset as u64 >= stride)
            && !index.terms().iter().all(|term| self.analysis.first_value(term.0).is_some())
        {
            let next = self.image.described(Global { address: at.address.saturating_add(stride), ..at });
            let is_far_in = match self.types.get(variable.ty).shape {
                Shape::Array { element, .. } => offset / self.types.size(element).max(1) >= MOST_UNROLLED,
                _ => false,
            };
            (!is_far_in && next.is_none_or(|next| next.start == variable.start)).then_some(())?;
        }
        Some(View { global: Some(variable.start), ..View::new(variable.ty, offset, Extent::One, Source::Static) })
    }

    /// The views that hold an access of `width` bytes at `value`, best first, and then the records that it lies beyond.
    pub fn choose(&self, value: Value, spot: Spot, width: u64) -> Chosen {
        let mut found = self.settle(self.views(value, spot), width);
        if !found.iter().any(|found| found.inside && self.types.is_record(found.view.ty)) {
            let container = self.container(&found, spot, width);
            found.insert_many(0, container);
        }
        found
    }

    pub fn settle(&self, views: Ranked, width: u64) -> Chosen {
        let types = self.types;
        let any_record = views.iter().any(|(view, _)| types.is_record(view.ty));
        let mut located = SmallVec::<[(Located, Rank); 4]>::new();
        for (view, rank) in views {
            let Some(found) = self.locate(view, width, any_record) else { continue };
            let rank = if found.folded { Rank::Folded(std::cmp::Reverse(types.get(view.ty).size)) } else { rank };
            match located.iter_mut().find(|(known, _)| known.view.is_like(&found.view) && known.index == found.index) {
                Some((known, best)) => {
                    known.view.absorb(&found.view);
                    *best = rank.min(*best);
                }
                None => located.push((found, rank)),
            }
        }
        let is_beaten = |&(own, rank): &(Located, Rank)| {
            let beats = |&(other, other_rank): &(Located, Rank)| match self.relation(&other.view, &own.view) {
                Relation::Nested | Relation::Shortens => false,
                Relation::Extends => true,
                Relation::Conflict => {
                    (types.is_record(other.view.ty) || !types.is_record(own.view.ty)) && other_rank < rank
                }
            };
            if own.inside {
                located.len() > 1 && located.iter().filter(|other| other.0.inside).any(beats)
            } else {
                types.get(own.view.ty).fields().is_empty()
            }
        };
        let mut kept: SmallVec<[_; 4]> = located.iter().filter(|found| !is_beaten(found)).copied().collect();
        kept.sort_by_cached_key(|(found, rank)| {
            let mut depth = 0;
            types.any_at(found.view.ty, found.view.offset, true, &mut |_, _| {
                depth += 1;
                false
            });
            let ty = types.get(found.view.ty);
            let is_scalar = matches!(ty.shape, Shape::Scalar(_));
            (!found.inside, is_scalar, std::cmp::Reverse((ty.size, depth)), *rank, &ty.name)
        });
        kept.into_iter().map(|(found, _)| found).collect()
    }

    /// Takes a pointer whose extent is unknown for one to an array, if it leads to scalars of the width of the access.
    fn locate(&self, view: View, width: u64, any_record: bool) -> Option<Located> {
        let (found, ty) = (view.locate(self.types)?, self.types.get(view.ty));
        if found.inside || view.extent != Extent::Unknown || (0..ty.size as i64).contains(&found.view.offset) {
            return Some(found);
        }
        let is_array = match ty.shape {
            Shape::Scalar(ScalarKind::Byte) => true,
            Shape::Scalar(_) => {
                !any_record
                    && view.offset.checked_rem(ty.size as i64) == Some(0)
                    && (width == ty.size || width >= 2 * WORD || width == 0)
            }
            _ => false,
        };
        if is_array { View { extent: Extent::Array, ..view }.locate(self.types) } else { Some(found) }
    }

    fn relation(&self, one: &View, other: &View) -> Relation {
        let types = self.types;
        let encloses = |outer: &View, inner: &View| {
            types.any_at(outer.ty, outer.offset, true, &mut |part, offset| {
                let is_storage = match types.get(part).shape {
                    Shape::Array { element, .. } => types.is_scalar(element, ScalarKind::Byte),
                    _ => false,
                };
                offset == inner.offset && types.same(part, inner.ty)
                    || is_storage && (types.size(part) >= types.size(inner.ty) || types.is_open_ended(part))
            })
        };
        let sees_all =
            |view: &View| types.is_scalar(view.ty, ScalarKind::Byte) || types.is_scalar(view.ty, ScalarKind::Vector);
        if sees_all(one) || sees_all(other) || encloses(one, other) || encloses(other, one) {
            Relation::Nested
        } else if one.offset == other.offset && types.starts_like(one.ty, other.ty) {
            Relation::Extends
        } else if one.offset == other.offset && types.starts_like(other.ty, one.ty) {
            Relation::Shortens
        } else {
            Relation::Conflict
        }
    }

    /// Whether no two of the views name different things.
    pub fn agree(&self, views: &[Located]) -> bool {
        views.len() < 2
            || views
                .iter()
                .all(|one| views.iter().all(|other| self.relation(&one.view, &other.view) != Relation::Conflict))
    }

    /// The views of the word that is stored at `address`.
    pub fn contents(&self, address: Value, spot: Spot, source: Source) -> Vec<View> {
        let mut holders = self.choose(address, spot, WORD);
        holders.retain(|holder| holder.inside);
        let referents: SmallVec<[_; 2]> =
            holders.iter().map(|holder| self.types.referent_at(holder.view.ty, holder.view.offset)).collect();
        let is_certain = referents.windows(2).all(|pair| pair[0] == pair[1]) || self.agree(&holders);
        let mut views = Vec::new();
        for referent in referents.into_iter().flatten().filter(|_| is_certain) {
            super::view::insert(&mut views, View::of(referent, source));
        }
        if self.analysis.trace.values.is_slot(address) {
            let variables = self.frame_variables(address, spot);
            views.extend(
                variables
                    .filter(|variable| variable.indirect && variable.start == address)
                    .map(|variable| variable.view),
            );
        }
        views
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    /// One object lies in the other, or one view is of raw bytes.
    Nested,
    /// The first type has the members of the second, and more.
    Extends,
    Shortens,
    Conflict,
}
