//! What an analysed function tells its callers.

use super::Analysis;
use super::arguments::Callers;
use super::query::{Chosen, Query, Rank};
use super::values::{NodeId, Origin, Value};
use super::view::{Located, View};
use crate::code::{Flow, Op, Point, point_at};
use crate::image::Image;
use crate::types::Extent;
use crate::x86;
use crate::{Evidence, Operand, OperandKind, Pointee, ScalarKind, Source, TypeId};
use rustc_hash::FxHashSet;

impl Analysis {
    fn query<'a>(&'a self, image: &'a Image) -> Option<Query<'a>> {
        Some(Query { analysis: self, image, types: image.types()?, callers: None })
    }

    fn call_before(&self, return_address: u64) -> Option<Point> {
        let point = self.steps.partition_point(|step| step.address < return_address).checked_sub(1)?;
        (self.steps[point].end() == return_address && matches!(self.steps[point].op, Op::Call)).then_some(point)
    }

    pub fn evidence(&self, image: &Image, address: u64, operand: Operand, callers: Callers) -> Option<Evidence> {
        let query = Query { callers: Some(callers), ..self.query(image)? };
        let (point, register) = match operand {
            Operand::CallArgument(at) => (self.call_before(address)?, *x86::ARGUMENTS.get(usize::from(at))?),
            Operand::StringSource => (point_at(&self.steps, address)?, x86::STRING_SOURCE),
            Operand::StringDestination => (point_at(&self.steps, address)?, x86::STRING_DESTINATION),
            Operand::Memory => return self.memory_evidence(query, point_at(&self.steps, address)?),
        };
        Some(Evidence {
            pointees: self.accessed(query, self.trace.register(register, point), point, 0),
            ..Evidence::default()
        })
    }

    fn accessed(&self, query: Query, address: Value, point: Point, width: u64) -> Vec<Pointee> {
        let spot = self.spot(point);
        let found = query.choose_wrapped(address, spot, width).unwrap_or_else(|| query.choose(address, spot, width));
        pointees(query.image, found)
    }

    fn memory_evidence(&self, query: Query, point: Point) -> Option<Evidence> {
        let (memory, touch) = (self.steps[point].memory?, self.trace.touches[point]);
        let pointees = self.accessed(query, touch.address?, point, memory.width.into());
        let displacement = touch.address.filter(|address| address.node().is_some()).map(|address| address.offset);
        let mut evidence = Evidence { pointees, kind: self.kind_at(point), value_pointee: None, displacement };
        if let Some(word) = touch.word.filter(|word| !word.is_constant()) {
            evidence.value_pointee = self.word_pointee(Query { callers: None, ..query }, word, point);
            let node = word.node();
            if evidence.value_pointee.is_some()
                || node.is_some_and(|node| node == NodeId::IMAGE || self.is_followed(node))
            {
                evidence.kind = OperandKind::Pointer;
            } else if node
                .is_some_and(|node| self.integers.contains(&node) || self.trace.values.origin(node).is_number())
            {
                evidence.kind = OperandKind::Integer;
            }
        }
        Some(evidence)
    }

    /// What a step takes its memory for. For a plain move, the step that next uses the register or last set it tells.
    fn kind_at(&self, point: Point) -> OperandKind {
        let step = &self.steps[point];
        let block = self.graph.blocks[self.graph.block_of(point)].points.clone();
        let telling = match (step.kind, step.op, step.operands) {
            (OperandKind::Unknown, Op::Load(to) | Op::Multiple(to, _), _) => {
                let value = self.trace.register(to, point + 1);
                let mut later = (point + 1..block.end).take_while(|&at| self.trace.register(to, at) == value);
                later.find(|&at| self.steps[at].operands.contains(&Some(to)))
            }
            (OperandKind::Unknown, _, [None, Some(from)]) if step.memory.is_some_and(|memory| memory.writes) => {
                let value = self.trace.register(from, point);
                (block.start..point).rfind(|&at| self.trace.register(from, at) != value)
            }
            _ => return step.kind,
        };
        let kind = telling.map(|at| self.steps[at].kind);
        kind.filter(|kind| !matches!(kind, OperandKind::Float | OperandKind::Vector)).unwrap_or_default()
    }

    /// Whether the code adds only a constant to `node` to reach memory.
    fn is_followed(&self, node: NodeId) -> bool {
        let Some(block) = self.trace.values.nodes[node.index()].block else { return false };
        let blocks = [block].into_iter().chain(self.graph.blocks[block].successors.iter().copied());
        let mut touches = blocks.flat_map(|id| &self.trace.touches[self.graph.blocks[id].points.clone()]);
        touches.any(|touch| touch.address.and_then(Value::node) == Some(node))
    }

    /// What a word points to, apart from what the place that it is loaded from or stored to says.
    fn word_pointee(&self, query: Query, word: Value, point: Point) -> Option<TypeId> {
        let is_store = self.steps[point].memory?.writes;
        let mut views = query.views(word, self.spot(point));
        views.retain(|&mut (view, rank)| if is_store { view.source != Source::Use } else { rank != Rank::Inherited });
        let found = query.settle(views, 0);
        let first = found.iter().find(|found| found.inside && found.view.offset == 0)?;
        query.agree(&found).then_some(first.view.ty)
    }

    fn result_of(&self, call: Point) -> Option<NodeId> {
        self.trace
            .values
            .all_nodes()
            .find(|&node| matches!(self.trace.values.origin(node), Origin::Result(at) if *at == call))
    }

    pub fn call_result(&self, image: &Image, return_address: u64) -> Option<Vec<Pointee>> {
        let (query, call) = (self.query(image)?, self.call_before(return_address)?);
        let result = self.result_of(call)?;
        let mut views: Vec<View> = self.inherited[result.index()].clone().unwrap_or_default();
        for (form, facts) in self.facts.all() {
            let form = self.trace.values.form(form);
            if form.terms().contains(&(result, 1)) {
                let mut strides = form.terms().iter().filter(|term| term.0 != result);
                let stride = strides.next().map_or(0, |&(node, factor)| {
                    self.counter(node).stride.saturating_mul(factor.unsigned_abs().into())
                });
                // A pointer to the end of the block says nothing of its start, unless whole elements lie between.
                let steps_whole =
                    |view: &View| stride == 0 || view.offset.checked_rem(query.types.size(view.ty)) == Some(0);
                let stepped = facts
                    .iter()
                    .map(|fact| fact.view)
                    .filter(steps_whole)
                    .filter_map(|view| view.stepped(query.types, stride));
                views.extend(stepped.filter(|view| view.strides == [0; 2] && form.terms().len() <= 2));
            }
        }
        let (later, at_start): (Vec<View>, Vec<View>) =
            views.into_iter().partition(|view| view.offset < 0 && view.extent < Extent::Array);
        let mut found = query.settle(at_start.into_iter().map(|view| (view, Rank::Inherited)).collect(), 0);
        found.retain(|found| found.inside);
        if found.iter().any(|found| query.types.is_record(found.view.ty)) {
            found.retain(|found| query.types.is_record(found.view.ty));
        }
        if !query.agree(&found) {
            return None;
        }
        // What lies further into the block matters only when nothing tells what it starts with.
        if found.iter().all(|found| query.types.is_scalar(found.view.ty, ScalarKind::Byte)) {
            let records = later.into_iter().filter(|view| query.types.is_record(view.ty));
            let nearest = records.max_by_key(|view| (view.offset, query.types.size(view.ty)));
            found.insert_many(0, nearest.map(|view| Located { view, index: None, inside: false, folded: false }));
        }
        Some(pointees(image, found))
    }

    /// The largest step wins: a wrapper that skips a header still returns a null result as it is.
    pub fn returns_call_result(&self, return_address: u64) -> Option<u64> {
        let result = self.result_of(self.call_before(return_address)?)?;
        let returns = (0..self.steps.len()).filter(|&point| self.steps[point].flow == Flow::Return);
        let mut pending: Vec<Value> = returns.map(|point| self.trace.register(x86::RESULT, point)).collect();
        let (mut seen, mut step) = (FxHashSet::default(), None);
        while let Some(value) = pending.pop() {
            match value.node() {
                Some(node) if node == result => step = step.max(u64::try_from(value.offset).ok()),
                Some(node)
                    if let Origin::Join(inputs) = self.trace.values.origin(node)
                        && seen.insert(node) =>
                {
                    pending.extend(inputs.iter().map(|input| input.0.plus(value.offset)))
                }
                _ => {}
            }
        }
        step
    }
}

fn pointees(image: &Image, found: Chosen) -> Vec<Pointee> {
    let pointee = |Located { view, index, inside, .. }| Pointee {
        ty: view.ty,
        offset: view.offset,
        index,
        in_array: view.extent >= Extent::Array,
        inside,
        source: view.source,
        variable: view.global.and_then(|global| image.variable(global)).map(|variable| variable.name),
        global: view.global,
    };
    found.into_iter().map(pointee).collect()
}
