//! The values that a loop counter can take.

use super::Analysis;
use super::values::{NodeId, Origin, Value, gcd};

/// `first` plus any multiple of `stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Counter {
    pub first: i64,
    pub stride: u64,
}

const ANY: Counter = Counter { first: 0, stride: 1 };

impl Analysis {
    pub(super) fn counter(&self, node: NodeId) -> Counter {
        self.counters.get(&node).copied().unwrap_or(ANY)
    }

    /// The constant that an unknown starts from, if a loop only adds constants to it.
    pub(super) fn first_value(&self, node: NodeId) -> Option<i64> {
        let Origin::Join(inputs) = self.trace.values.origin(node) else { return None };
        let mut starts = inputs.iter().map(|input| input.0).filter(|start| start.node() != Some(node));
        let first = starts.next()?;
        (first.is_constant() && starts.all(|other| other == first)).then_some(first.offset)
    }

    /// Takes the unknowns in the order of their definition. A stride only ever shrinks to a divisor, so this ends.
    pub(super) fn find_counters(&mut self, nodes: &[NodeId]) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in nodes {
                let Origin::Join(inputs) = self.trace.values.origin(node) else { continue };
                let known = self.counters.get(&node).copied();
                if known == Some(ANY) {
                    continue;
                }
                let all = known.into_iter().chain(inputs.iter().filter_map(|input| self.range_of(input.0)));
                // Of `0` and where an unrolled loop left off, only the first is sure to lie in a short array.
                let met = all.reduce(|one, other| Counter {
                    first: if known.is_none() && other.first.unsigned_abs() < one.first.unsigned_abs() {
                        other.first
                    } else {
                        one.first
                    },
                    stride: gcd(gcd(one.stride, other.stride), one.first.wrapping_sub(other.first).unsigned_abs()),
                });
                // A choice between constants is no count: as an offset, it picks one of several members.
                let is_choice = inputs.iter().all(|input| input.0.is_constant());
                let says_nothing = |met: &Counter| match met.stride {
                    0 => false,
                    1 => is_choice || self.first_value(node).is_none(),
                    _ => is_choice,
                };
                let met = met.map(|met| if says_nothing(&met) { ANY } else { met });
                if let Some(met) = met.filter(|&met| Some(met) != known) {
                    self.counters.insert(node, met);
                    changed = true;
                }
            }
        }
    }

    /// `None` while the value depends on a join that has not been looked at.
    fn range_of(&self, value: Value) -> Option<Counter> {
        let mut range = Counter { first: value.offset, stride: 0 };
        for &(node, factor) in self.trace.values.form(value.form).terms() {
            let own = if matches!(self.trace.values.origin(node), Origin::Join(_)) {
                *self.counters.get(&node)?
            } else {
                ANY
            };
            range.first = range.first.wrapping_add(own.first.wrapping_mul(factor.into()));
            range.stride = gcd(range.stride, own.stride.checked_mul(factor.unsigned_abs().into()).unwrap_or(1));
        }
        Some(range)
    }
}
