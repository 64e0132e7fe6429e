//! The types that unknowns inherit: from the member that they were loaded from, from the function that returned them,
//! or from all the values that they join. Then the facts that flow backwards, from how values are used.

use super::Analysis;
use super::facts::Sighting;
use super::query::Query;
use super::signature::{Signature, Signatures};
use super::values::{NodeId, Origin, Spot, Value};
use super::view::{View, insert};
use crate::code::{Flow, Op, Point, Target};
use crate::image::Image;
use crate::types::{Extent, Types};
use crate::x86::{self, ARGUMENTS, WORD};
use crate::{Source, vtables};

/// An unknown whose views change more often than this gets none.
const MAX_CHANGES: u8 = 8;
const MAX_VIEWS: usize = 8;
/// How many typed inputs of a join outweigh one with no type.
const TYPED_FOR_EACH_UNTYPED: usize = 4;

pub(super) struct Inference<'a> {
    pub analysis: &'a mut Analysis,
    pub image: &'a Image,
    pub types: &'a Types,
    pub signatures: &'a Signatures,
    /// The signature of each call and tail call with a fixed target, by point.
    pub calls: &'a [(Point, Signature)],
}

impl Inference<'_> {
    fn query(&self) -> Query<'_> {
        Query { analysis: self.analysis, image: self.image, types: self.types, callers: None }
    }

    pub fn run(&mut self, own: Signature) {
        let nodes = self.wanted_nodes();
        self.analysis.find_counters(&nodes);
        self.add_call_facts(own);
        self.add_vtable_facts();
        self.add_word_facts(true);
        self.add_join_facts(&nodes);
        self.solve(&nodes);
        self.analysis.arrays = self.query().find_arrays();
        if self.add_word_facts(false) | !self.analysis.arrays.is_empty() {
            self.add_join_facts(&nodes);
            self.solve(&nodes);
        }
    }

    /// The unknowns that an address, a stored word or an argument depends on, in the order of their definition.
    fn wanted_nodes(&self) -> Vec<NodeId> {
        let Analysis { trace, steps, .. } = &*self.analysis;
        let mut pending: Vec<Value> =
            trace.touches.iter().flat_map(|touch| [touch.address, touch.word]).flatten().collect();
        for (point, step) in steps.iter().enumerate() {
            if matches!(step.op, Op::Call) || step.string_width > 0 || step.flow == Flow::Return {
                let target = if let Some(Target::Register(register)) = step.target { register } else { x86::RESULT };
                pending.extend(ARGUMENTS.iter().chain([&target]).map(|&register| trace.register(register, point)));
            }
        }
        let mut wanted = vec![false; trace.values.nodes.len()];
        while let Some(value) = pending.pop() {
            for &(node, _) in trace.values.form(value.form).terms() {
                if !std::mem::replace(&mut wanted[node.index()], true) {
                    pending.extend(self.operands(node));
                }
            }
        }
        let derived = |&node: &NodeId| {
            matches!(trace.values.origin(node), Origin::Load(..) | Origin::Join(_) | Origin::Result(_))
        };
        trace.values.all_nodes().filter(|node| wanted[node.index()]).filter(derived).collect()
    }

    /// The values that an unknown's views come from.
    fn operands(&self, node: NodeId) -> impl Iterator<Item = Value> {
        let (one, many) = match self.analysis.trace.values.origin(node) {
            Origin::Load(value, _) | Origin::Remainder(value) => (Some(*value), &[][..]),
            Origin::Join(inputs) => (None, &inputs[..]),
            Origin::Result(point) => (self.function_pointer(*point).map(|source| source.0), &[][..]),
            _ => (None, &[][..]),
        };
        one.into_iter().chain(many.iter().map(|input| input.0))
    }

    /// Where the target of an indirect call was loaded from.
    fn function_pointer(&self, call: Point) -> Option<(Value, Point)> {
        let trace = &self.analysis.trace;
        match self.analysis.steps[call].target? {
            Target::Memory => Some((trace.touches[call].address?, call)),
            Target::Register(register) => match trace.values.origin(trace.register(register, call).node()?) {
                Origin::Load(address, point) => Some((*address, *point)),
                _ => None,
            },
            _ => None,
        }
    }

    fn solve(&mut self, nodes: &[NodeId]) {
        let count = self.analysis.trace.values.nodes.len();
        let (mut changes, mut changed_at, mut computed_at) = (vec![0u8; count], vec![0u32; count], vec![0u32; count]);
        self.analysis.inherited = vec![Some(Vec::new()); count];
        nodes.iter().for_each(|node| self.analysis.inherited[node.index()] = None);
        let (mut clock, mut changed) = (0, true);
        while std::mem::take(&mut changed) {
            for &node in nodes {
                let (at, values) = (node.index(), &self.analysis.trace.values);
                let is_newer = |value: Value| {
                    values.form(value.form).terms().iter().any(|term| changed_at[term.0.index()] >= computed_at[at])
                };
                if changes[at] > MAX_CHANGES || (computed_at[at] > 0 && !self.operands(node).any(is_newer)) {
                    continue;
                }
                clock += 1;
                computed_at[at] = clock;
                let views = if changes[at] == MAX_CHANGES { Some(Vec::new()) } else { self.inherit(node) };
                if views.is_some() && views != self.analysis.inherited[at] {
                    self.analysis.inherited[at] = views;
                    (changes[at], changed_at[at], changed) = (changes[at] + 1, clock, true);
                }
            }
        }
    }

    fn is_pending(&self, value: Value) -> bool {
        let form = self.analysis.trace.values.form(value.form);
        form.terms().iter().any(|&(node, factor)| factor == 1 && self.analysis.inherited[node.index()].is_none())
    }

    /// `None` while nothing is known either way, which lets a loop assume its own result.
    fn inherit(&self, node: NodeId) -> Option<Vec<View>> {
        match *self.analysis.trace.values.origin(node) {
            Origin::Load(address, _) if self.is_pending(address) => None,
            Origin::Load(address, point) => {
                Some(self.query().contents(address, self.analysis.spot(point), Source::Declared))
            }
            Origin::Result(point) => {
                let result = self.signature_at(point).and_then(|signature| signature.result);
                Some(result.map(|referent| View::of(referent, Source::Declared)).into_iter().collect())
            }
            Origin::Join(ref inputs) => self.meet(node, inputs),
            _ => Some(Vec::new()),
        }
    }

    fn signature_at(&self, call: Point) -> Option<Signature> {
        if let Ok(at) = self.calls.binary_search_by_key(&call, |call| call.0) {
            return Some(self.calls[at].1);
        }
        let (address, point) = self.function_pointer(call)?;
        let holder =
            *self.query().choose(address, self.analysis.spot(point), WORD).first().filter(|holder| holder.inside)?;
        let function = self.types.function_behind(self.types.pointer_at(holder.view.ty, holder.view.offset)?)?;
        Some(self.signatures.declared(self.types, &function))
    }

    fn meet(&self, node: NodeId, inputs: &[(Value, Spot)]) -> Option<Vec<View>> {
        let mut met: Option<Vec<View>> = None;
        let (mut saw_frame, mut typed, mut untyped) = (false, 0, 0);
        // A null pointer or a small number in its place is never followed.
        for (at, &(value, spot)) in inputs.iter().enumerate() {
            if value.is_constant() || value == Value::of(node) || self.is_pending(value) {
                continue;
            }
            if untyped * TYPED_FOR_EACH_UNTYPED > typed + inputs.len() - at {
                break;
            }
            let mut views = Vec::new();
            for (view, _) in self.query().views(value, spot) {
                insert(&mut views, view);
                view.walked_scalars(self.types).into_iter().for_each(|view| insert(&mut views, view));
            }
            // Accesses to the frame are not asked about, so an address in it need not have a type.
            if views.is_empty() && self.analysis.trace.values.stack_base(value).is_some() {
                saw_frame = true;
                continue;
            }
            if views.is_empty() {
                untyped += 1;
                continue;
            }
            typed += 1;
            if let Some(known) = met.filter(|known| *known != views) {
                let pairs = known.iter().flat_map(|one| views.iter().filter_map(|other| one.meet(*other, self.types)));
                let mut common = Vec::new();
                pairs.for_each(|view| insert(&mut common, view));
                views = common;
            }
            views.sort_by_key(|view| std::cmp::Reverse(self.types.get(view.ty).size));
            views.truncate(MAX_VIEWS);
            if views.is_empty() {
                return Some(views);
            }
            met = Some(views);
        }
        // The many paths to an interpreter's dispatch carry one variable, even if a few have lost sight of it.
        if untyped * TYPED_FOR_EACH_UNTYPED > typed {
            return Some(Vec::new());
        }
        let waits = inputs.iter().any(|input| self.is_pending(input.0));
        met.or_else(|| (saw_frame || !waits).then(Vec::new))
    }

    fn add_use(&mut self, value: Value, view: View, point: Point) -> bool {
        self.analysis.facts.add(value, view, Sighting { points: point..point + 1, scope: None })
    }

    fn add_call_facts(&mut self, own: Signature) {
        for &(point, signature) in self.calls {
            for (&register, referent) in ARGUMENTS.iter().zip(signature.arguments) {
                // A conditional tail call is in the block of the path that does not make it.
                if let Some(referent) = referent.filter(|_| self.analysis.steps[point].flow != Flow::Branch) {
                    self.add_use(self.analysis.trace.register(register, point), View::of(referent, Source::Use), point);
                }
            }
        }
        let Some(result) = own.result else { return };
        for point in 0..self.analysis.steps.len() {
            if self.analysis.steps[point].flow == Flow::Return {
                self.add_use(self.analysis.trace.register(x86::RESULT, point), View::of(result, Source::Use), point);
            }
        }
    }

    fn add_vtable_facts(&mut self) {
        for point in 0..self.analysis.steps.len() {
            let touch = self.analysis.trace.touches[point];
            if let (Op::Store(_), Some(address), Some(word)) =
                (self.analysis.steps[point].op, touch.address, touch.word)
                && word.node() == Some(NodeId::IMAGE)
                && let Some((class, offset)) = vtables::class_at(self.image, word.offset as u64)
            {
                self.add_use(address, View::new(class, offset, Extent::One, Source::Vtable), point);
            }
        }
    }

    /// Gives each word that is stored, or loaded again from the frame, the type of its place. Returns whether that
    /// typed a word that had inherited nothing.
    fn add_word_facts(&mut self, in_frame: bool) -> bool {
        let mut news = false;
        for point in 0..self.analysis.steps.len() {
            let (touch, values) = (self.analysis.trace.touches[point], &self.analysis.trace.values);
            let (Some(address), Some(word)) = (touch.address, touch.word) else { continue };
            let is_own_load =
                word.node().is_some_and(|node| matches!(values.origin(node), Origin::Load(_, at) if *at == point));
            if values.is_slot(address) != in_frame || word.is_constant() || (is_own_load && !in_frame) {
                continue;
            }
            let is_store = matches!(self.analysis.steps[point].op, Op::Store(_) | Op::AddToMemory(_));
            let mut spot = self.analysis.spot(point);
            // A variable's location starts after the store that puts it there.
            spot.point = (point + usize::from(is_store && in_frame)).min(self.analysis.steps.len() - 1);
            let scope = (in_frame && self.analysis.function.is_some()).then_some(self.analysis.scopes[point]);
            for view in self.query().contents(address, spot, if in_frame { Source::Variable } else { Source::Use }) {
                let inherited = word.node().and_then(|node| self.analysis.inherited[node.index()].as_ref());
                let is_known = inherited.is_some_and(|views| views.iter().any(|known| known.ty == view.ty));
                let others = self.analysis.facts.of(word.form).iter().any(|fact| fact.view.ty == view.ty);
                news |= self.analysis.facts.add(word, view, Sighting { points: point..point + 1, scope })
                    && !is_known
                    && !others;
            }
        }
        news
    }

    /// Hands what is stated about a join in its own block back to the values that it joins.
    fn add_join_facts(&mut self, nodes: &[NodeId]) {
        let Analysis { trace, graph, facts, .. } = &mut *self.analysis;
        for &node in nodes.iter().rev() {
            let (Origin::Join(inputs), Some(block)) =
                (trace.values.origin(node), trace.values.nodes[node.index()].block)
            else {
                continue;
            };
            let stated = facts
                .of(Value::of(node).form)
                .iter()
                .filter(|fact| fact.sightings.iter().any(|seen| seen.precedes(graph, block)));
            for view in stated.map(|fact| View { source: Source::Use, ..fact.view }).collect::<Vec<_>>() {
                for &(value, from) in inputs.iter().filter(|input| input.0.node() != Some(node)) {
                    // On a branch that may go elsewhere the fact holds at no step, but still tells what a call returned.
                    let source = &graph.blocks[from.block];
                    let is_sure = from.block != block && source.successors.len() == 1 && !source.points.is_empty();
                    if !facts
                        .of(value.form)
                        .iter()
                        .any(|fact| fact.view.ty == view.ty && fact.view.source != Source::Use)
                    {
                        facts.add(
                            value,
                            view,
                            Sighting { points: from.point..from.point + usize::from(is_sure), scope: None },
                        );
                    }
                }
            }
        }
    }
}
