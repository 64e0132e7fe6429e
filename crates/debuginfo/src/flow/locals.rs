//! From the locations of a function's variables to facts about its values.

use super::Analysis;
use super::facts::{SMALL_OBJECT, Sighting};
use super::values::{NodeId, Origin, Value};
use super::view::View;
use crate::code::{Flow, Point, Register};
use crate::dwarf::{Base, Entry, Expression, Local, Piece, Place, ScopeId};
use crate::types::{Extent, MAX_SIZE, Types};
use crate::x86::{self, CALL_FRAME_OFFSET, FRAME_POINTER, STACK_POINTER, WORD};
use crate::{ScalarKind, Source, TypeId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// A variable, or a piece of one, in the function's frame.
pub(super) struct FrameVariable {
    pub start: Value,
    pub size: i64,
    /// The view of `start`, or if `indirect`, of the word stored there.
    pub view: View,
    pub indirect: bool,
    pub points: Range<Point>,
    pub scope: ScopeId,
}

/// The values of the registers that address the frame, as they are between the prologue and the epilogue.
struct FrameRegisters {
    base: Option<Value>,
    stack_pointer: Value,
    frame_pointer: Value,
}

impl Analysis {
    pub(super) fn add_locals(&mut self, types: &Types, function: &Entry, locals: &[Local]) {
        let frame = self.frame_registers(function);
        for local in locals {
            let Some(ty) = types.of(local.ty) else { continue };
            for piece in local.pieces.iter().filter(|piece| piece.offset <= MAX_SIZE) {
                let ranges = piece.code.as_ref().map_or(&local.block[..], std::slice::from_ref);
                for code in ranges {
                    let Some(points) = self.points(code) else { continue };
                    self.add_piece(types, &frame, ty, piece, Sighting { points, scope: Some(local.scope) });
                }
            }
        }
        self.frame.sort_by_key(|variable| (variable.size > SMALL_OBJECT, variable.start));
    }

    /// The variables that may hold an address: the small ones that start shortly before it, and all the large ones.
    pub(super) fn frame_variables_near(&self, address: Value) -> impl Iterator<Item = &FrameVariable> {
        let (small, large) = self.frame.split_at(self.frame.partition_point(|variable| variable.size <= SMALL_OBJECT));
        let first = small.partition_point(|variable| variable.start <= address.plus(-SMALL_OBJECT));
        small[first..].iter().take_while(move |variable| variable.start <= address).chain(large)
    }

    fn frame_registers(&self, function: &Entry) -> FrameRegisters {
        let usual = |register: Register| {
            let mut totals = FxHashMap::<Value, usize>::default();
            for (point, step) in self.steps.iter().enumerate() {
                if step.memory.is_some_and(|memory| memory.address.terms.contains(&Some((register, 1))))
                    || matches!(step.op, crate::code::Op::Call)
                {
                    *totals.entry(self.trace.register(register, point)).or_default() += 1;
                }
            }
            let slots = totals.into_iter().filter(|&(value, _)| self.trace.values.is_slot(value));
            slots.max_by_key(|&(value, total)| (total, value)).map_or(Value::of(NodeId::LOST), |(value, _)| value)
        };
        let mut frame =
            FrameRegisters { base: None, stack_pointer: usual(STACK_POINTER), frame_pointer: usual(FRAME_POINTER) };
        if let [Piece { code: None, place: Place::Value(base) | Place::Memory(base), .. }] =
            function.pieces(gimli::DW_AT_frame_base)[..]
        {
            frame.base =
                base.base().and_then(|found| self.in_frame(&frame, found)).map(|value| value.plus(base.constant));
        }
        frame
    }

    /// The value of a base that is a fixed place in the frame.
    fn in_frame(&self, frame: &FrameRegisters, base: Base) -> Option<Value> {
        let value = match base {
            Base::Frame => frame.base?,
            Base::CallFrame => Value::of(NodeId::STACK).plus(CALL_FRAME_OFFSET),
            Base::Register(number) if x86::register(number) == Some(STACK_POINTER) => frame.stack_pointer,
            Base::Register(number) if x86::register(number) == Some(FRAME_POINTER) => frame.frame_pointer,
            _ => return None,
        };
        Some(value).filter(|&value| self.trace.values.is_slot(value))
    }

    /// The steps that start in a range of code. An empty range stands for the step after it, unless other paths
    /// join there: then the range may belong to the end of one of them.
    fn points(&self, code: &Range<u64>) -> Option<Range<Point>> {
        let first_from = |address| self.steps.partition_point(|step| step.address < address);
        let points = first_from(code.start)..first_from(code.end);
        if !points.is_empty() {
            return Some(points);
        }
        self.steps.get(points.start).filter(|step| step.address == code.start)?;
        let block = &self.graph.blocks[self.graph.block_of(points.start)];
        let after_jump = points.start == 0 || !matches!(self.steps[points.start - 1].flow, Flow::Next | Flow::Branch);
        let is_certain = block.points.start != points.start || block.predecessors.len() <= 1 || after_jump;
        is_certain.then_some(points.start..points.start + 1)
    }

    fn add_piece(&mut self, types: &Types, frame: &FrameRegisters, ty: TypeId, piece: &Piece, sighting: Sighting) {
        let offset = piece.offset as i64;
        let (expression, indirect, offset) = match piece.place {
            Place::Value(expression) => {
                match types.referent_at(ty, offset).filter(|_| piece.size.is_none_or(|size| size == WORD)) {
                    Some(referent) => self.add_fact(frame, &expression, View::of(referent, Source::Variable), sighting),
                    None if types.is_scalar(ty, ScalarKind::Integer) => self.add_integer(&expression, sighting.points),
                    None => {}
                }
                return;
            }
            Place::Memory(expression) => (expression, false, offset),
            Place::Indirect(expression, added) => (expression, true, offset - added),
        };
        let view = View::new(ty, offset, Extent::One, Source::Variable);
        let whole_scope =
            expression.base().and_then(|base| self.in_frame(frame, base)).filter(|_| piece.code.is_none());
        let start = whole_scope
            .map(|base| base.plus(expression.constant))
            .or_else(|| self.evaluate(frame, &expression, sighting.points.start));
        match start.filter(|&start| self.trace.values.is_slot(start)) {
            Some(start) => {
                let size = if indirect { WORD } else { piece.size.unwrap_or(MAX_SIZE).min(types.get(ty).size) } as i64;
                let (points, scope) = (sighting.points, sighting.scope.unwrap_or_default());
                self.frame.push(FrameVariable { start, size, view, indirect, points, scope });
            }
            // A piece, or a number, may be a copy of what lies there, and then the memory has another type.
            None if !indirect
                && piece.size.is_none()
                && (types.is_record(ty) || types.is_scalar(ty, ScalarKind::Pointer)) =>
            {
                self.add_fact(frame, &expression, view, sighting);
            }
            None => {}
        }
    }

    fn add_fact(&mut self, frame: &FrameRegisters, expression: &Expression, view: View, sighting: Sighting) {
        if let Some(Base::Register(number)) = expression.base() {
            let Some(register) = x86::register(number) else { return };
            for (points, value) in self.trace.held(register, sighting.points.clone()) {
                self.facts.add(value.plus(expression.constant), view, Sighting { points, ..sighting });
            }
        } else if let Some(value) = self.evaluate(frame, expression, sighting.points.start) {
            let block = &self.graph.blocks[self.graph.block_of(sighting.points.start)];
            let varies = expression.terms().any(|term| matches!(term.0, Base::Register(_)));
            let end = if varies { sighting.points.end.min(block.points.end) } else { sighting.points.end };
            self.facts.add(value, view, Sighting { points: sighting.points.start..end, ..sighting });
        }
    }

    /// Notes the loaded words that an integer variable holds.
    fn add_integer(&mut self, expression: &Expression, points: Range<Point>) {
        let Some(Base::Register(number)) = expression.base().filter(|_| expression.constant == 0) else { return };
        let held = x86::register(number).into_iter().flat_map(|register| self.trace.held(register, points.clone()));
        let nodes = held.filter_map(|(_, value)| value.node().filter(|_| value.offset == 0));
        self.integers.extend(nodes.filter(|&node| matches!(self.trace.values.origin(node), Origin::Load(..))));
    }

    fn evaluate(&mut self, frame: &FrameRegisters, expression: &Expression, point: Point) -> Option<Value> {
        let term = |(base, factor): (Base, i64)| {
            let value = match base {
                Base::Register(number) => self.trace.register(x86::register(number)?, point),
                Base::EntryValue(number) => self.trace.at_entry[x86::register(number)?.index()],
                _ => self.in_frame(frame, base)?,
            };
            Some((value, i32::try_from(factor).ok()?))
        };
        let terms: SmallVec<[_; 3]> = expression.terms().map(term).collect::<Option<_>>()?;
        self.trace.values.sum(terms, expression.constant)
    }
}
