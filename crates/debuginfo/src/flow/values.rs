//! Symbolic values: a constant plus multiples of unknowns.
//!
//! Equal sums are one value however the code computed them, so what is learnt about a register holds for its copies,
//! for its spills, and for every address that is derived from it.

use super::graph::BlockId;
use crate::code::Point;
use rustc_hash::FxHashMap;

/// An unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub const IMAGE: Self = Self(1);
    pub const THREAD_POINTER: Self = Self(2);
    pub const THREAD_BLOCK: Self = Self(3);
    /// The stack pointer at the function's entry.
    pub const STACK: Self = Self(4);
    /// Stands for a value that was lost, and is equal to no other.
    pub const LOST: Self = Self(5);
    const FIRST_FREE: usize = 6;

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub(super) enum Origin {
    #[default]
    Unknown,
    /// Certainly no pointer.
    Number,
    /// A number on the way to a quotient of this dividend.
    Quotient(Value),
    /// Stands for this sum, which takes a multiple of a quotient off a number or an address.
    Remainder(Value),
    /// The stack pointer, after a change that cannot be followed.
    Stack,
    Load(Value, Point),
    Result(Point),
    /// One of several values, each with the place that it comes from.
    Join(Vec<(Value, Spot)>),
}

impl Origin {
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Number | Self::Quotient(_) | Self::Remainder(_))
    }
}

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spot {
    pub block: BlockId,
    pub point: Point,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    pub origin: Origin,
    /// Where the unknown takes a new value. `None` if it has one for the whole call.
    pub block: Option<BlockId>,
}

/// A sum of multiples of unknowns. That of a single unknown has the unknown's own number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct FormId(u32);

const COMPOUND: u32 = 1 << 31;
const MAX_TERMS: usize = 4;

/// Terms in the order of their unknowns, none with a factor of 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Form {
    terms: [(NodeId, i32); MAX_TERMS],
    count: u8,
}

impl Form {
    pub fn terms(&self) -> &[(NodeId, i32)] {
        &self.terms[..self.count.into()]
    }

    /// The terms whose bits are set in `mask`.
    pub fn select(&self, mask: u32) -> Self {
        let mut selected = Self::default();
        for (_, &term) in self.terms().iter().enumerate().filter(|(at, _)| mask & (1 << at) != 0) {
            selected.terms[usize::from(selected.count)] = term;
            selected.count += 1;
        }
        selected
    }

    fn add(&mut self, node: NodeId, factor: i32) -> Option<()> {
        let count = usize::from(self.count);
        match self.terms().binary_search_by_key(&node, |term| term.0) {
            Ok(at) => {
                self.terms[at].1 = self.terms[at].1.checked_add(factor)?;
                if self.terms[at].1 == 0 {
                    self.terms.copy_within(at + 1.., at);
                    self.count -= 1;
                    self.terms[count - 1] = Default::default();
                }
            }
            Err(_) if factor == 0 => {}
            Err(_) if count == MAX_TERMS => return None,
            Err(at) => {
                self.terms.copy_within(at..count, at + 1);
                self.terms[at] = (node, factor);
                self.count += 1;
            }
        }
        Some(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Value {
    pub form: FormId,
    pub offset: i64,
}

impl Value {
    pub fn of(node: NodeId) -> Self {
        Self { form: FormId(node.0), offset: 0 }
    }

    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.wrapping_add(offset), ..self }
    }

    pub fn is_constant(self) -> bool {
        self.form == FormId::default()
    }

    /// The unknown, when the value only adds a constant to it.
    pub fn node(self) -> Option<NodeId> {
        (!self.is_constant() && self.form.0 & COMPOUND == 0).then_some(NodeId(self.form.0))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Quotient {
    pub factor: i32,
    pub dividend: Value,
}

pub(super) struct Values {
    pub nodes: Vec<Node>,
    forms: Vec<Form>,
    ids: FxHashMap<Form, FormId>,
}

impl Values {
    pub fn new() -> Self {
        let mut values =
            Self { nodes: vec![Node::default(); NodeId::FIRST_FREE], forms: Vec::new(), ids: FxHashMap::default() };
        values.nodes[NodeId::STACK.index()].origin = Origin::Stack;
        values
    }

    pub fn fresh(&mut self, origin: Origin, block: Option<BlockId>) -> NodeId {
        self.nodes.push(Node { origin, block });
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub fn all_nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    pub fn origin(&self, node: NodeId) -> &Origin {
        &self.nodes[node.index()].origin
    }

    pub fn form(&self, id: FormId) -> Form {
        let mut form = Form::default();
        match id.0 {
            0 => {}
            number if number & COMPOUND == 0 => (form.terms[0], form.count) = ((NodeId(number), 1), 1),
            number => form = self.forms[(number & !COMPOUND) as usize],
        }
        form
    }

    /// The id of a form that the code has computed.
    pub fn find(&self, form: &Form) -> Option<FormId> {
        match form.terms() {
            [] => Some(FormId::default()),
            [(node, 1)] => Some(FormId(node.0)),
            _ => self.ids.get(form).copied(),
        }
    }

    /// `None` when the sum has too many terms, or too large a factor.
    pub fn sum(&mut self, parts: impl IntoIterator<Item = (Value, i32)>, constant: i64) -> Option<Value> {
        let (mut form, mut offset) = (Form::default(), constant);
        for (value, factor) in parts {
            offset = offset.wrapping_add(value.offset.wrapping_mul(factor.into()));
            for &(node, own) in self.form(value.form).terms() {
                form.add(node, own.checked_mul(factor)?)?;
            }
        }
        let form = self.find(&form).unwrap_or_else(|| {
            let id = FormId(self.forms.len() as u32 | COMPOUND);
            self.forms.push(form);
            self.ids.insert(form, id);
            id
        });
        Some(Value { form, offset })
    }

    /// The quotient that is a term of the value.
    pub fn quotient(&self, value: Value) -> Option<Quotient> {
        self.form(value.form).terms().iter().find_map(|&(node, factor)| match *self.origin(node) {
            Origin::Quotient(dividend) => Some(Quotient { factor, dividend }),
            _ => None,
        })
    }

    /// The other terms. A signed quotient is two terms, of which one corrects for the sign.
    pub fn without_quotients(&self, value: Value) -> Form {
        let form = self.form(value.form);
        let kept =
            form.terms().iter().enumerate().filter(|(_, term)| !matches!(self.origin(term.0), Origin::Quotient(_)));
        form.select(kept.map(|(at, _)| 1 << at).sum())
    }

    /// A value with an unscaled remainder in it, as if nothing had been taken off; and what was taken off.
    pub fn without_turns(&self, value: Value) -> Option<(Form, i64, Quotient)> {
        let mut form = self.form(value.form);
        let (node, sum) = form.terms().iter().find_map(|&(node, factor)| match self.origin(node) {
            Origin::Remainder(sum) if factor == 1 => Some((node, *sum)),
            _ => None,
        })?;
        let turns = self.quotient(sum)?;
        form.add(node, -1)?;
        for &(node, factor) in self.without_quotients(sum).terms() {
            form.add(node, factor)?;
        }
        Some((form, value.offset.wrapping_add(sum.offset), turns))
    }

    /// Whether the value is a fixed place in the function's frame.
    pub fn is_slot(&self, value: Value) -> bool {
        value.node().is_some_and(|node| matches!(self.origin(node), Origin::Stack))
    }

    /// The stack pointer that the value is derived from.
    pub fn stack_base(&self, value: Value) -> Option<NodeId> {
        let form = self.form(value.form);
        form.terms()
            .iter()
            .find(|&&(node, factor)| factor == 1 && matches!(self.origin(node), Origin::Stack))
            .map(|term| term.0)
    }
}

pub(super) fn gcd(mut one: u64, mut other: u64) -> u64 {
    while other != 0 {
        (one, other) = (other, one % other);
    }
    one
}
