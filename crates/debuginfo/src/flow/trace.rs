//! The symbolic value of every register at every step of a function.
//!
//! A pass assumes that a loop leaves each place unchanged unless an earlier pass has seen it change. The last pass is
//! one that sees no such assumption fail.

use super::graph::{BlockId, Graph};
use super::machine::{Machine, State, Touch};
use super::signature::Returns;
use super::values::{NodeId, Origin, Spot, Value, Values};
use crate::code::{Op, Point, Register, Step};
use crate::x86::{FRAME_POINTER, REGISTERS, STACK_POINTER, WORD};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::rc::Rc;

/// After this many passes, every loop is taken to change every place.
const MAX_PASSES: usize = 10;

/// A register, or a slot by its offset. Unknowns are numbered anew in each pass, so the slot's base is left out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Register(usize),
    Slot(i64),
}

#[derive(Clone, Copy)]
enum Place {
    Register(usize),
    Slot(Value),
}

impl Place {
    fn key(self) -> Key {
        match self {
            Self::Register(index) => Key::Register(index),
            Self::Slot(address) => Key::Slot(address.offset),
        }
    }

    fn read(self, state: &State) -> Value {
        match self {
            Self::Register(index) => state.registers[index],
            Self::Slot(address) => state.slot(address).unwrap_or(Value::of(NodeId::LOST)),
        }
    }
}

/// Every place of a state but the stack pointer, which is the same on all paths to a block that uses it.
fn places(state: &State) -> impl Iterator<Item = (Place, Value)> {
    let registers = state.registers.iter().enumerate().filter(|(index, _)| *index != STACK_POINTER.index());
    let slots = state.slots.iter().map(|&(address, value)| (Place::Slot(address), value));
    registers.map(|(index, &value)| (Place::Register(index), value)).chain(slots)
}

pub(super) struct Trace {
    pub values: Values,
    pub touches: Vec<Touch>,
    /// For each register, the points from which it holds each value, in order.
    history: [Vec<(Point, Value)>; REGISTERS],
    pub at_entry: [Value; REGISTERS],
}

impl Trace {
    pub fn new(steps: &[Step], graph: &Graph, returns: &[Returns]) -> Self {
        let (mut changing, mut escaped) = (FxHashSet::default(), Vec::new());
        let (mut passes, mut buffers) = (0, Default::default());
        loop {
            passes += 1;
            // Each pass overwrites the touches of the one before, and reuses its memory.
            let (mut starts, mut ends, mut touches, mut changes): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = buffers;
            for states in [&mut starts, &mut ends] {
                states.clear();
                states.resize(graph.blocks.len(), None);
            }
            touches.resize(steps.len(), Touch::default());
            changes.clear();
            let mut pass = Pass {
                graph,
                machine: Machine::new(escaped),
                changing: (passes < MAX_PASSES).then_some(&changing),
                starts,
                ends,
                joins: Vec::new(),
                touches,
                changes,
                at_entry: [Value::default(); REGISTERS],
                at_calls: None,
            };
            let known = pass.machine.escaped.len();
            pass.run(steps, returns);
            let failed = pass.failed_assumptions();
            pass.machine.escaped.retain(|address| address.node() == Some(NodeId::STACK));
            if passes == MAX_PASSES || (failed.is_empty() && (passes > 1 || pass.machine.escaped.len() == known)) {
                return pass.finish();
            }
            (escaped, buffers) = (pass.machine.escaped, (pass.starts, pass.ends, pass.touches, pass.changes));
            changing.extend(failed);
        }
    }

    /// What `register` holds just before the step at `point`.
    pub fn register(&self, register: Register, point: Point) -> Value {
        self.held(register, point..point + 1).next().map_or(Value::of(NodeId::LOST), |held| held.1)
    }

    /// The values that `register` holds during `points`, each with its own part of them.
    pub fn held(
        &self,
        register: Register,
        points: std::ops::Range<Point>,
    ) -> impl Iterator<Item = (std::ops::Range<Point>, Value)> {
        let history = &self.history[register.index()];
        let first = history.partition_point(|change| change.0 <= points.start).saturating_sub(1);
        (first..history.len()).take_while(move |&at| history[at].0 < points.end).map(move |at| {
            let end = history.get(at + 1).map_or(points.end, |next| next.0.min(points.end));
            (history[at].0.max(points.start)..end, history[at].1)
        })
    }
}

struct Pass<'a> {
    graph: &'a Graph,
    machine: Machine,
    /// The places that each loop is known to change. `None` stands for all of them.
    changing: Option<&'a FxHashSet<(BlockId, Key)>>,
    starts: Vec<Option<State>>,
    ends: Vec<Option<State>>,
    joins: Vec<(NodeId, BlockId, Place)>,
    touches: Vec<Touch>,
    /// The registers that steps change inside their blocks, with the point from which each new value holds.
    changes: Vec<(Point, usize, Value)>,
    at_entry: [Value; REGISTERS],
    /// The stack pointer and the frame pointer at a call with no arguments on the stack, as a handler finds them.
    at_calls: Option<(Value, Value)>,
}

impl Pass<'_> {
    fn run(&mut self, steps: &[Step], returns: &[Returns]) {
        for &id in &self.graph.order {
            let mut state = self.start_of(id);
            self.starts[id] = Some(state.clone());
            let points = self.graph.blocks[id].points.clone();
            for point in points.clone() {
                let frame = (state.registers[STACK_POINTER.index()], state.registers[FRAME_POINTER.index()]);
                if matches!(steps[point].op, Op::Call)
                    && self.at_calls.is_none_or(|known| known.0.form == frame.0.form && known.0 < frame.0)
                {
                    self.at_calls = Some(frame);
                }
                self.touches[point] = self.machine.run(&mut state, &steps[point], id, point, returns[point]);
                let mut changed = std::mem::take(&mut self.machine.changed);
                while changed != 0 && point + 1 < points.end {
                    let index = changed.trailing_zeros() as usize;
                    self.changes.push((point + 1, index, state.registers[index]));
                    changed &= changed - 1;
                }
            }
            self.ends[id] = Some(state);
        }
    }

    fn root_state(&mut self, id: BlockId) -> State {
        let values = &mut self.machine.values;
        let mut registers = std::array::from_fn(|_| Value::of(values.fresh(Origin::Unknown, None)));
        let is_entry = id == self.graph.order[0];
        registers[STACK_POINTER.index()] =
            Value::of(if is_entry { NodeId::STACK } else { values.fresh(Origin::Stack, None) });
        if is_entry {
            self.at_entry = registers;
        } else if let Some((stack, frame)) = self.at_calls {
            registers[STACK_POINTER.index()] = stack;
            if frame == Value::of(NodeId::STACK).plus(-(WORD as i64)) {
                registers[FRAME_POINTER.index()] = frame;
            }
        }
        State { registers, slots: Rc::default() }
    }

    fn start_of(&mut self, id: BlockId) -> State {
        let predecessors = &self.graph.blocks[id].predecessors;
        let root = self.graph.is_root(id).then(|| self.root_state(id));
        let arrived: SmallVec<[&State; 4]> =
            root.iter().chain(predecessors.iter().filter_map(|&from| self.ends[from].as_ref())).collect();
        let (first, others) = (arrived[0], &arrived[1..]);
        let loops = predecessors.iter().any(|&from| self.ends[from].is_none());
        let mut state = first.clone();
        if others.is_empty() && !loops {
            return state;
        }
        let same_slots = others.iter().all(|other| Rc::ptr_eq(&other.slots, &first.slots));
        for (place, value) in places(first) {
            let compared = if same_slots && matches!(place, Place::Slot(_)) { &[] } else { others };
            let differs = compared.iter().any(|other| place.read(other) != value);
            let changes = loops && self.changing.is_none_or(|changing| changing.contains(&(id, place.key())));
            if !differs && !changes {
                continue;
            }
            if let Place::Slot(address) = place
                && differs
                && others.iter().any(|other| other.slot(address).is_none())
            {
                Rc::make_mut(&mut state.slots).retain(|slot| slot.0 != address);
                continue;
            }
            let outside = root.as_ref().map(|_| (value, Spot { block: id, point: self.graph.blocks[id].points.start }));
            let node = self.machine.values.fresh(Origin::Join(outside.into_iter().collect()), Some(id));
            self.joins.push((node, id, place));
            match place {
                Place::Register(index) => state.registers[index] = Value::of(node),
                Place::Slot(address) => {
                    let slots = Rc::make_mut(&mut state.slots).iter_mut();
                    slots.filter(|slot| slot.0 == address).for_each(|slot| slot.1 = Value::of(node));
                }
            }
        }
        state
    }

    fn failed_assumptions(&self) -> Vec<(BlockId, Key)> {
        let mut failed = Vec::new();
        for (id, block) in self.graph.blocks.iter().enumerate() {
            for &from in block.predecessors.iter().filter(|&&from| self.graph.blocks[from].rank >= block.rank) {
                let (Some(start), Some(end)) = (&self.starts[id], &self.ends[from]) else { continue };
                let changed = places(start).filter(|&(place, value)| place.read(end) != value);
                failed.extend(
                    changed
                        .map(|(place, _)| (id, place.key()))
                        .filter(|key| self.changing.is_some_and(|known| !known.contains(key))),
                );
            }
        }
        failed
    }

    fn finish(mut self) -> Trace {
        for &(node, id, place) in &self.joins {
            let Origin::Join(inputs) = &mut self.machine.values.nodes[node.index()].origin else { continue };
            for &from in &self.graph.blocks[id].predecessors {
                let spot = Spot { block: from, point: self.graph.blocks[from].points.end.saturating_sub(1) };
                inputs.extend(self.ends[from].as_ref().map(|end| (place.read(end), spot)));
            }
        }
        self.changes.sort_by_key(|change| change.0);
        let mut changes = self.changes.into_iter().peekable();
        let mut history: [Vec<(Point, Value)>; REGISTERS] = Default::default();
        for (block, start) in self.graph.blocks.iter().zip(&self.starts).filter(|(block, _)| !block.points.is_empty()) {
            for (index, history) in history.iter_mut().enumerate() {
                let value = start.as_ref().map_or(Value::of(NodeId::LOST), |start| start.registers[index]);
                if history.last().is_none_or(|last| last.1 != value) {
                    history.push((block.points.start, value));
                }
            }
            while let Some((point, index, value)) = changes.next_if(|change| change.0 < block.points.end) {
                history[index].push((point, value));
            }
        }
        history.iter_mut().for_each(Vec::shrink_to_fit);
        self.machine.values.nodes.shrink_to_fit();
        Trace { values: self.machine.values, touches: self.touches, history, at_entry: self.at_entry }
    }
}
