//! Data flow through one function, which says what each of its addresses points into.
//!
//! The code is first run on symbolic values (`trace`). Variables and uses then state facts about those values
//! (`locals`, `facts`), loads, calls and joins pass types on (`infer`), and a question about an address gathers
//! whatever applies to it (`query`, `answers`), with what the function's callers pass (`arguments`).

mod answers;
mod arguments;
mod arrays;
mod containers;
mod counters;
mod facts;
mod graph;
mod infer;
mod locals;
mod machine;
mod query;
mod remainders;
mod signature;
mod trace;
mod values;
mod view;

pub(crate) use arguments::Passed;
pub(crate) use signature::Signatures;

use crate::code::{Flow, Op, Point, Step, Target, point_at};
use crate::dwarf::{Entry, Function, ScopeId, Unplaced};
use crate::image::Image;
use crate::{TypeId, x86};
use counters::Counter;
use facts::Facts;
use graph::Graph;
use locals::FrameVariable;
use rustc_hash::{FxHashMap, FxHashSet};
use signature::{Returns, Signature};
use std::ops::Range;
use std::sync::Arc;
use trace::Trace;
use values::{NodeId, Spot};
use view::View;

/// A larger function is not analysed. The largest that compilers make of real code have a few hundred kilobytes.
const MAX_CODE_BYTES: u64 = 4 << 20;

pub(crate) struct Analysis {
    /// The address of the function's entry.
    pub start: u64,
    steps: Vec<Step>,
    graph: Graph,
    trace: Trace,
    /// `None` for a function that only a symbol describes.
    function: Option<Arc<Function>>,
    /// The innermost inlined call of each step.
    scopes: Vec<ScopeId>,
    facts: Facts,
    frame: Vec<FrameVariable>,
    unplaced: Vec<Unplaced>,
    /// The views that each unknown has from where it came from. `None` while they are being worked out.
    inherited: Vec<Option<Vec<View>>>,
    counters: FxHashMap<NodeId, Counter>,
    /// The loaded words that integer variables hold.
    integers: FxHashSet<NodeId>,
    /// The pointers that the function indexes or steps, with the records that they step over.
    arrays: FxHashSet<(arrays::Pointer, TypeId)>,
}

impl Analysis {
    /// Analyses the code in `ranges`, the first of which starts at the function's entry.
    pub fn new(
        image: &Image,
        signatures: &Signatures,
        mut ranges: Vec<Range<u64>>,
        described: Option<(Entry, Arc<Function>)>,
    ) -> Option<Self> {
        let start = ranges.first()?.start;
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| next.start < kept.end);
        (ranges.iter().map(|range| range.end - range.start).sum::<u64>() <= MAX_CODE_BYTES).then_some(())?;
        let mut steps = x86::lift(image, &ranges);
        let contents = described.as_ref().map(|(entry, _)| entry.contents()).unwrap_or_default();
        let calls = resolve_calls(image, signatures, &mut steps, &contents.calls);
        let graph = Graph::new(&steps, point_at(&steps, start)?, &x86::jump_targets(image, &steps));
        let mut returns = vec![Returns::default(); steps.len()];
        calls.iter().for_each(|&(point, signature)| returns[point] = signature.returns);
        let trace = Trace::new(&steps, &graph, &returns);
        let mut analysis = Self {
            inherited: vec![None; trace.values.nodes.len()],
            function: described.as_ref().map(|(_, function)| function.clone()),
            scopes: scopes(&steps, described.as_ref().map(|(_, function)| &**function)),
            start,
            steps,
            graph,
            trace,
            facts: Facts::default(),
            frame: Vec::new(),
            unplaced: contents.unplaced,
            counters: FxHashMap::default(),
            integers: FxHashSet::default(),
            arrays: FxHashSet::default(),
        };
        if let Some(types) = image.types() {
            let mut own = Signature::default();
            if let Some((entry, _)) = &described {
                analysis.add_locals(types, entry, &contents.locals);
                // A clone such as `f.isra.0` may have lost its result, and leave anything in that register.
                let is_clone = image
                    .symbol_of(Target::Address(start))
                    .is_some_and(|name| name.contains(".isra") || name.contains(".constprop"));
                if !is_clone && !entry.has(gimli::DW_AT_calling_convention) {
                    own = signatures.defined(types, start).unwrap_or_default();
                }
            }
            infer::Inference { analysis: &mut analysis, image, types, signatures, calls: &calls }.run(own);
        }
        Some(analysis)
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    fn spot(&self, point: Point) -> Spot {
        Spot { block: self.graph.block_of(point), point }
    }
}

fn scopes(steps: &[Step], function: Option<&Function>) -> Vec<ScopeId> {
    let mut scopes = vec![ScopeId::default(); steps.len()];
    let first_from = |address| steps.partition_point(|step| step.address < address);
    for (code, scope) in function.into_iter().flat_map(Function::inlined_code) {
        scopes[first_from(code.start)..first_from(code.end)].fill(*scope);
    }
    scopes
}

/// Finds the signature of each call and tail call with a fixed target, and ends the flow at those that never return.
fn resolve_calls(
    image: &Image,
    signatures: &Signatures,
    steps: &mut [Step],
    sites: &[(u64, crate::dwarf::EntryId)],
) -> Vec<(Point, Signature)> {
    let mut calls = Vec::new();
    for point in 0..steps.len() {
        let Some(target @ (Target::Address(_) | Target::Import(_))) = steps[point].target else { continue };
        if graph::local_target(steps, point).is_none() {
            let site = sites.binary_search_by_key(&steps[point].end(), |site| site.0).ok();
            let signature = signatures.of_call(image, target, site.map(|at| sites[at].1));
            if signature.never_returns && matches!(steps[point].op, Op::Call) {
                steps[point].flow = Flow::Stop;
            }
            calls.push((point, signature));
        }
    }
    calls
}
