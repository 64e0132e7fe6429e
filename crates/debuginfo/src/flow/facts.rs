//! What variables and uses say about values, and where in the code each fact applies.

use super::graph::{BlockId, Graph};
use super::values::{FormId, NodeId, Spot, Value, Values};
use super::view::View;
use crate::code::Point;
use crate::dwarf::ScopeId;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many blocks are searched for a fact that every path from a step reaches.
const SEARCH_LIMIT: usize = 48;
const FEW_SIGHTINGS: usize = 8;
/// How far before an address in the frame the objects that may hold it are sought by their start.
pub(super) const SMALL_OBJECT: i64 = 1024;

#[derive(Clone)]
pub(super) struct Sighting {
    pub points: Range<Point>,
    /// The function or inlined call whose variable holds the value.
    pub scope: Option<ScopeId>,
}

/// A view of a form, with the places at which the code states it.
pub(super) struct Fact {
    pub view: View,
    pub sightings: SmallVec<[Sighting; 1]>,
    /// The points of all the sightings as separate ranges in order, once they are many and have been asked for.
    covered: OnceLock<Box<[Range<Point>]>>,
    /// The block that [`Fact::follows`] was last asked about, plus one, above a bit for the answer.
    last_search: AtomicUsize,
}

/// The facts of each form, in the order of their offsets.
#[derive(Default)]
pub(super) struct Facts(FxHashMap<FormId, Vec<Fact>>);

impl Facts {
    /// Returns whether the fact is the first of its view.
    pub fn add(&mut self, value: Value, view: View, sighting: Sighting) -> bool {
        let is_fixed =
            value.is_constant() || matches!(value.node(), Some(NodeId::LOST | NodeId::IMAGE | NodeId::THREAD_POINTER));
        let Some(view) = view.moved(value.offset.wrapping_neg()).filter(|_| !is_fixed) else { return false };
        let facts = self.0.entry(value.form).or_default();
        let alike = at_offsets(facts, view.offset..view.offset + 1);
        let Some(fact) = facts[alike.clone()].iter_mut().find(|fact| fact.view == view) else {
            let (covered, last_search) = Default::default();
            facts.insert(alike.end, Fact { view, sightings: smallvec![sighting], covered, last_search });
            return true;
        };
        (fact.covered, fact.last_search) = Default::default();
        match fact.sightings.last_mut() {
            Some(last) if last.scope == sighting.scope && last.points.end == sighting.points.start => {
                last.points.end = sighting.points.end
            }
            _ => fact.sightings.push(sighting),
        }
        false
    }

    pub fn of(&self, form: FormId) -> &[Fact] {
        self.0.get(&form).map_or(&[], Vec::as_slice)
    }

    /// The facts that put `form + offset` near the start of an object. A large frame has too many to try them all.
    pub fn near(&self, form: FormId, offset: i64) -> &[Fact] {
        let (facts, start) = (self.of(form), offset.saturating_neg());
        &facts[at_offsets(facts, start..start.saturating_add(SMALL_OBJECT))]
    }

    pub fn all(&self) -> impl Iterator<Item = (FormId, &[Fact])> {
        self.0.iter().map(|(&form, facts)| (form, facts.as_slice()))
    }
}

fn at_offsets(facts: &[Fact], offsets: Range<i64>) -> Range<usize> {
    let first_from = |offset| facts.partition_point(|fact| fact.view.offset < offset);
    first_from(offsets.start)..first_from(offsets.end)
}

impl Sighting {
    fn blocks(&self, graph: &Graph) -> Range<BlockId> {
        if self.points.is_empty() {
            0..0
        } else {
            graph.block_of(self.points.start)..graph.block_of(self.points.end - 1) + 1
        }
    }

    /// Whether every path to `block` passes the sighting, or the block itself has it.
    pub fn precedes(&self, graph: &Graph, block: BlockId) -> bool {
        let mut blocks = self.blocks(graph);
        blocks.contains(&block) || blocks.any(|own| graph.dominates(own, block))
    }
}

impl Fact {
    fn is_seen_in(&self, block: &Range<Point>) -> bool {
        let overlaps = |points: &Range<Point>| points.start.max(block.start) < points.end.min(block.end);
        if self.sightings.len() <= FEW_SIGHTINGS {
            return self.sightings.iter().any(|sighting| overlaps(&sighting.points));
        }
        let covered = self.covered.get_or_init(|| {
            let mut all: Vec<_> = self.sightings.iter().map(|sighting| sighting.points.clone()).collect();
            all.retain(|points| !points.is_empty());
            all.sort_unstable_by_key(|points| points.start);
            all.dedup_by(|next, kept| (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
            all.into()
        });
        covered.get(covered.partition_point(|points| points.end <= block.start)).is_some_and(overlaps)
    }

    /// Whether every path from `spot` reaches a sighting while `form` still has the same value.
    ///
    /// A fact in one branch says nothing about the others: the code may have tested a tag to get there.
    pub fn follows(&self, graph: &Graph, values: &Values, form: FormId, spot: Spot) -> bool {
        let mut last = self.last_search.load(Relaxed);
        if last >> 1 != spot.block + 1 {
            last = (spot.block + 1) << 1 | usize::from(self.search(graph, values, form, spot.block));
            self.last_search.store(last, Relaxed);
        }
        last & 1 != 0
    }

    fn search(&self, graph: &Graph, values: &Values, form: FormId, start: BlockId) -> bool {
        let form = values.form(form);
        let defining: SmallVec<[_; 4]> =
            form.terms().iter().filter_map(|term| values.nodes[term.0.index()].block).collect();
        let redefines = |block| defining.contains(&block);
        let mut seen: SmallVec<[BlockId; SEARCH_LIMIT]> = smallvec![start];
        let (mut next, mut reached) = (0, false);
        while let Some(&id) = seen.get(next) {
            next += 1;
            let block = &graph.blocks[id];
            if next > 1 && self.is_seen_in(&block.points) {
                reached = true;
                continue;
            }
            if block.exits
                || seen.len() + block.successors.len() > SEARCH_LIMIT
                || block.successors.iter().any(|&to| redefines(to))
            {
                return false;
            }
            for &successor in &block.successors {
                if !seen.contains(&successor) {
                    seen.push(successor);
                }
            }
        }
        reached
    }
}
