//! The effect of one step on the symbolic registers and stack slots.

use super::graph::BlockId;
use super::signature::Returns;
use super::values::{NodeId, Origin, Spot, Value, Values, gcd};
use crate::code::{Anchor, LEAST_RECIPROCAL, Op, Point, Register, Step, Sum};
use crate::x86::{self, FRAME_POINTER, REGISTERS, STACK_POINTER, WORD};
use std::rc::Rc;

/// How many words of a frame are followed at once.
const MAX_SLOTS: usize = 128;
/// How much of the frame a callee is taken to change through an address that it may know.
const ESCAPED_BYTES: i64 = 32;

#[derive(Clone)]
pub(super) struct State {
    pub registers: [Value; REGISTERS],
    /// The address and the contents of each known word of the frame, by address.
    pub slots: Rc<Vec<(Value, Value)>>,
}

impl State {
    pub fn slot(&self, address: Value) -> Option<Value> {
        self.slots.binary_search_by_key(&address, |slot| slot.0).ok().map(|at| self.slots[at].1)
    }

    fn forget(&mut self, address: Value, width: i64) {
        let first = self.slots.partition_point(|slot| slot.0 <= address.plus(-(WORD as i64)));
        let end = self.slots.partition_point(|slot| slot.0 < address.plus(width));
        if first < end {
            Rc::make_mut(&mut self.slots).drain(first..end);
        }
    }

    fn remember(&mut self, address: Value, value: Value) {
        self.forget(address, WORD as i64);
        if self.slots.len() < MAX_SLOTS {
            let at = self.slots.partition_point(|slot| slot.0 < address);
            Rc::make_mut(&mut self.slots).insert(at, (address, value));
        }
    }
}

/// What a step does with its memory operand.
#[derive(Clone, Copy, Default)]
pub(super) struct Touch {
    pub address: Option<Value>,
    /// The word that is loaded or stored.
    pub word: Option<Value>,
}

pub(super) struct Machine {
    pub values: Values,
    /// The places in the frame whose address the code takes, in order.
    pub escaped: Vec<Value>,
    /// The registers that have got another value since this was cleared, as a mask.
    pub changed: u32,
    spot: Spot,
}

impl Machine {
    pub fn new(escaped: Vec<Value>) -> Self {
        Self { values: Values::new(), escaped, changed: 0, spot: Spot { block: 0, point: 0 } }
    }

    fn fresh(&mut self, origin: Origin) -> Value {
        Value::of(self.values.fresh(origin, Some(self.spot.block)))
    }

    fn evaluate(&mut self, state: &State, sum: &Sum) -> Value {
        if let Sum { terms: [Some((register, 1)), None], anchor: None, constant } = *sum {
            return state.registers[register.index()].plus(constant);
        }
        let anchors: &[(NodeId, i32)] = match sum.anchor {
            None => &[],
            Some(Anchor::Image) => &[(NodeId::IMAGE, 1)],
            Some(Anchor::ThreadPointer) => &[(NodeId::THREAD_POINTER, 1)],
            Some(Anchor::ThreadBlock) => &[(NodeId::THREAD_BLOCK, 1)],
            Some(Anchor::ThreadBlockOffset) => &[(NodeId::THREAD_BLOCK, 1), (NodeId::THREAD_POINTER, -1)],
        };
        let registers =
            sum.terms.iter().flatten().map(|&(register, factor)| (state.registers[register.index()], factor));
        let parts = registers.chain(anchors.iter().map(|&(node, factor)| (Value::of(node), factor)));
        self.add(parts, sum.constant)
    }

    /// Adds values. When the terms are too many, those that cannot be a pointer become one unknown multiple.
    fn add(&mut self, parts: impl Iterator<Item = (Value, i32)> + Clone, constant: i64) -> Value {
        if let Some(sum) = self.values.sum(parts.clone(), constant) {
            return self.remainder(sum).unwrap_or(sum);
        }
        let (mut kept, mut stride, mut offset) = (Vec::new(), 0, constant);
        for (value, factor) in parts {
            offset = offset.wrapping_add(value.offset.wrapping_mul(factor.into()));
            for &(node, own) in self.values.form(value.form).terms() {
                match i64::from(own) * i64::from(factor) {
                    1 if !self.values.origin(node).is_number() => kept.push((Value::of(node), 1)),
                    factor => stride = gcd(stride, factor.unsigned_abs()),
                }
            }
        }
        kept.push((self.multiple(stride), 1));
        self.values.sum(kept, offset).unwrap_or_else(|| self.fresh(Origin::Unknown))
    }

    /// In `x - n * (x / n)`, what was added to `x` says nothing about the remainder, and so nothing about which array of
    /// a record it indexes. A compiler may add it before the subtraction or after.
    fn remainder(&mut self, sum: Value) -> Option<Value> {
        let dividend = self.values.quotient(sum).filter(|quotient| quotient.factor < 0)?.dividend;
        let rest = self.values.without_quotients(sum);
        rest.terms().iter().find(|term| term.1 == 1)?;
        Some(match rest == self.values.form(dividend.form) {
            true => self.multiple(1).plus(sum.offset.wrapping_sub(dividend.offset)),
            false => self.fresh(Origin::Remainder(sum)),
        })
    }

    fn product(&mut self, one: Value, other: Value) -> Value {
        let (constant, value) = if one.is_constant() { (one, other) } else { (other, one) };
        match i32::try_from(constant.offset) {
            _ if !constant.is_constant() => self.fresh(Origin::Number),
            Ok(factor) if u64::from(factor.unsigned_abs()) < LEAST_RECIPROCAL => {
                self.add([(value, factor)].into_iter(), 0)
            }
            _ => self.fresh(Origin::Quotient(value)),
        }
    }

    fn multiple(&mut self, factor: u64) -> Value {
        self.multiple_of(Origin::Number, factor)
    }

    fn multiple_of(&mut self, origin: Origin, factor: u64) -> Value {
        let number = self.fresh(origin);
        i32::try_from(factor).ok().and_then(|factor| self.values.sum([(number, factor)], 0)).unwrap_or(number)
    }

    fn narrow(&mut self, value: Value) -> Value {
        if value.is_constant() {
            return Value { offset: (value.offset as i32).into(), ..value };
        }
        let form = self.values.form(value.form);
        let factors = form.terms().iter().map(|term| u64::from(term.1.unsigned_abs()));
        self.multiple(factors.fold(u64::from((value.offset as i32).unsigned_abs()), gcd))
    }

    fn load(&mut self, state: &mut State, address: Value) -> Value {
        let is_slot = self.values.is_slot(address);
        state.slot(address).filter(|_| is_slot).unwrap_or_else(|| {
            let word = self.fresh(Origin::Load(address, self.spot.point));
            if is_slot {
                state.remember(address, word);
            }
            word
        })
    }

    fn store(&mut self, state: &mut State, address: Value, word: Value) {
        if self.values.is_slot(address) {
            state.remember(address, word);
        }
    }

    fn set(&mut self, state: &mut State, register: Register, mut value: Value) {
        if register == STACK_POINTER {
            if !self.values.is_slot(value) {
                value = self.fresh(Origin::Stack);
            }
        } else if register != FRAME_POINTER
            && self.values.is_slot(value)
            && let Err(at) = self.escaped.binary_search(&value)
        {
            self.escaped.insert(at, value);
        }
        self.put(state, register, value);
    }

    fn put(&mut self, state: &mut State, register: Register, value: Value) {
        if std::mem::replace(&mut state.registers[register.index()], value) != value {
            self.changed |= register.bit();
        }
    }

    fn clobber(&mut self, state: &mut State, mask: u32) {
        for register in (0..REGISTERS as u8).map(Register).filter(|register| mask & register.bit() != 0) {
            let value = self.fresh(Origin::Unknown);
            self.set(state, register, value);
        }
    }

    fn pop(&mut self, state: &mut State, to: Register, top: Value) {
        let word = self.load(state, top);
        self.set(state, STACK_POINTER, top.plus(WORD as i64));
        self.set(state, to, word);
    }

    /// A call changes only the registers that hold results. Code reads no other register that the callee may have
    /// changed, unless the compiler knows that it has not.
    fn call(&mut self, state: &mut State, returns: Returns) {
        let result = if returns == Returns::FirstArgument {
            state.registers[x86::ARGUMENTS[0].index()]
        } else {
            self.fresh(Origin::Result(self.spot.point))
        };
        self.put(state, x86::RESULT, result);
        if returns == Returns::TwoWords {
            let second = self.fresh(Origin::Unknown);
            self.put(state, x86::SECOND_RESULT, second);
        }
        let may_change = |&(slot, _): &(Value, Value)| {
            let nearest = self.escaped.partition_point(|address| address.plus(ESCAPED_BYTES) <= slot);
            self.escaped.get(nearest).is_some_and(|&address| address < slot.plus(WORD as i64))
        };
        if state.slots.iter().any(may_change) {
            Rc::make_mut(&mut state.slots).retain(|slot| !may_change(slot));
        }
    }

    pub fn run(&mut self, state: &mut State, step: &Step, block: BlockId, point: Point, returns: Returns) -> Touch {
        self.spot = Spot { block, point };
        let address = step.memory.map(|memory| self.evaluate(state, &memory.address));
        let at = address.unwrap_or(Value::of(NodeId::LOST));
        let register = |state: &State, register: Register| state.registers[register.index()];
        let mut word = None;
        let (to, value) = match step.op {
            Op::Set(to, sum) => (to, self.evaluate(state, &sum)),
            Op::Narrow(to, sum) => {
                let value = self.evaluate(state, &sum);
                (to, self.narrow(value))
            }
            // Masking the low bits is one more way to scale a quotient.
            Op::Multiple(to, factor @ 2..) | Op::Align(to, factor)
                if let Some(quotient) = self.values.quotient(register(state, to)) =>
            {
                (to, self.multiple_of(Origin::Quotient(quotient.dividend), factor))
            }
            Op::Multiple(to, factor) => (to, self.multiple(factor)),
            Op::Align(to, _) => (to, self.fresh(Origin::Unknown)),
            Op::Product(to, by) => (to, self.product(register(state, to), register(state, by))),
            Op::Shift(to) => {
                let quotient = self.values.quotient(register(state, to));
                (to, self.fresh(quotient.map_or(Origin::Number, |quotient| Origin::Quotient(quotient.dividend))))
            }
            Op::Divide { to, factors, clobbered } => {
                let mut varying = factors.into_iter().flatten().map(|factor| register(state, factor));
                let dividend = varying.find(|factor| !factor.is_constant()).unwrap_or(Value::of(NodeId::LOST));
                self.clobber(state, clobbered);
                (to, self.fresh(Origin::Quotient(dividend)))
            }
            Op::Load(to) => (to, *word.insert(self.load(state, at))),
            Op::AddLoad(to, sign) => {
                let loaded = *word.insert(self.load(state, at));
                (to, self.add([(register(state, to), 1), (loaded, sign)].into_iter(), 0))
            }
            Op::Select(to, from) => {
                let other =
                    from.map(|from| register(state, from)).unwrap_or_else(|| *word.insert(self.load(state, at)));
                (to, self.fresh(Origin::Join(vec![(register(state, to), self.spot), (other, self.spot)])))
            }
            Op::Swap(first, second) => {
                let value = register(state, second);
                self.set(state, second, register(state, first));
                (first, value)
            }
            Op::Push(sum) => {
                let pushed =
                    sum.map(|sum| self.evaluate(state, &sum)).unwrap_or_else(|| *word.insert(self.load(state, at)));
                let top = register(state, STACK_POINTER).plus(-(WORD as i64));
                self.store(state, top, pushed);
                (STACK_POINTER, top)
            }
            _ => return Touch { address, word: self.run_without_result(state, step, at, returns) },
        };
        self.set(state, to, value);
        Touch { address, word }
    }

    fn run_without_result(&mut self, state: &mut State, step: &Step, at: Value, returns: Returns) -> Option<Value> {
        match step.op {
            Op::Store(sum) => {
                let word = self.evaluate(state, &sum);
                self.store(state, at, word);
                return Some(word);
            }
            Op::AddToMemory(sum) => {
                let parts = [(self.load(state, at), 1), (self.evaluate(state, &sum), 1)];
                let word = self.add(parts.into_iter(), 0);
                self.store(state, at, word);
                return Some(word);
            }
            Op::Pop(to) => self.pop(state, to, state.registers[STACK_POINTER.index()]),
            Op::Leave => self.pop(state, FRAME_POINTER, state.registers[FRAME_POINTER.index()]),
            Op::Call => self.call(state, returns),
            Op::Clobber(mask) => {
                self.clobber(state, mask);
                if let Some(memory) = step.memory.filter(|memory| memory.writes) {
                    state.forget(at, memory.width.into());
                }
            }
            _ => {}
        }
        None
    }
}
