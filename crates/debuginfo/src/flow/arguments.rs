//! What a call passes to the function that it calls.

use super::Analysis;
use super::query::Query;
use super::values::NodeId;
use super::view::View;
use crate::code::{Flow, Target};
use crate::image::Image;
use crate::types::Types;
use crate::{Shape, TypeId, x86};

/// What one argument points into, in one call or in all calls of a function.
#[derive(Clone, Copy)]
pub(crate) struct Passed(Kind);

#[derive(Clone, Copy)]
enum Kind {
    /// A number or a place in the frame, whose accesses are not asked about.
    Nothing,
    Record(View),
    Unknown,
}

/// Gives what a function's callers pass in each argument register.
pub(crate) type Callers<'a> = &'a dyn Fn(usize) -> Passed;

impl Passed {
    pub const NOTHING: Self = Self(Kind::Nothing);
    pub const UNKNOWN: Self = Self(Kind::Unknown);

    pub(super) fn view(self) -> Option<View> {
        if let Kind::Record(view) = self.0 { Some(view) } else { None }
    }

    /// Whether it can say no more than that the argument points to a `declared`.
    pub fn adds_nothing(self, types: &Types, declared: Option<TypeId>) -> bool {
        match self.0 {
            Kind::Nothing => false,
            Kind::Record(view) => view.offset == 0 && declared.is_some_and(|ty| types.same(ty, view.ty)),
            Kind::Unknown => true,
        }
    }

    /// What holds for both.
    pub fn meet(self, other: Self, types: &Types) -> Self {
        match (self.0, other.0) {
            (Kind::Nothing, kind) | (kind, Kind::Nothing) => Self(kind),
            (Kind::Record(one), Kind::Record(other)) => Self::of(one.meet(other, types), types),
            _ => Self::UNKNOWN,
        }
    }

    fn of(view: Option<View>, types: &Types) -> Self {
        let holds_records = |view: &View| match types.get(view.ty).shape {
            Shape::Array { element, .. } => types.is_record(element),
            _ => types.is_record(view.ty),
        };
        Self(view.filter(holds_records).map_or(Kind::Unknown, Kind::Record))
    }
}

impl Analysis {
    /// The argument register that held `node` when the function was entered.
    pub(super) fn parameter(&self, node: NodeId) -> Option<usize> {
        x86::ARGUMENTS.iter().position(|register| self.trace.at_entry[register.index()].node() == Some(node))
    }

    /// An argument of the instruction that ends at `end`, which passes nothing unless it leads to `callee`.
    pub fn passed(&self, image: &Image, end: u64, callee: u64, argument: usize, callers: Callers) -> Option<Passed> {
        let types = image.types()?;
        let point = self.steps.partition_point(|step| step.address < end).checked_sub(1)?;
        let step = &self.steps[point];
        let is_own_loop = callee == self.start && matches!(step.flow, Flow::Jump | Flow::Branch);
        if step.end() != end || step.target != Some(Target::Address(callee)) || is_own_loop {
            return Some(Passed::NOTHING);
        }
        let value = self.trace.register(x86::ARGUMENTS[argument], point);
        let handed_on = value.node().and_then(|node| self.parameter(node)).map(callers);
        if value.is_constant()
            || self.trace.values.stack_base(value).is_some()
            || matches!(handed_on, Some(Passed(Kind::Nothing)))
        {
            return Some(Passed::NOTHING);
        }
        let query = Query { analysis: self, image, types, callers: Some(callers) };
        let mut found = query.settle(query.views(value, self.spot(point)), 0);
        found.retain(|found| found.inside);
        let outermost = found.first().filter(|_| query.agree(&found));
        let view =
            outermost.map(|found| View { strides: [found.index.map_or(0, |index| index.stride), 0], ..found.view });
        Some(Passed::of(view, types))
    }
}
