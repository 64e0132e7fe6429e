//! Indices such as `a[i % n]`, where a loop keeps the address of `a[i]` and takes whole turns of the array off it.

use super::query::{Chosen, Query};
use super::values::{Spot, Value};
use super::view::{Located, View};
use crate::types::Extent;
use crate::{Index, Shape, TypeId};

impl Query<'_> {
    /// The views of an address that includes a remainder, if without the turns it walks an array as long as one turn.
    pub fn choose_wrapped(&self, address: Value, spot: Spot, width: u64) -> Option<Chosen> {
        let (form, offset, turns) = self.analysis.trace.values.without_turns(address)?;
        let (turn, dividend) = (u64::from(turns.factor.unsigned_abs()), turns.dividend);
        let first = dividend.node().and_then(|node| self.analysis.first_value(node)?.checked_add(dividend.offset));
        let views = self.views_of(&form, offset, spot).into_iter();
        let entered = views.filter_map(|(view, rank)| Some((self.entering(view, turn, first)?, rank)));
        let mut found = self.settle(entered.collect(), width);
        let is_turn = |Index { stride, count }| count.and_then(|count| count.checked_mul(stride)) == Some(turn);
        found.retain(|found: &mut Located| found.index.is_some_and(is_turn));
        (!found.is_empty()).then_some(found)
    }

    /// The view, moved to the first element of the array of `turn` bytes that it lies in. `first` is the first `i`.
    fn entering(&self, mut view: View, turn: u64, first: Option<i64>) -> Option<View> {
        let (types, mut array) = (self.types, None);
        types.any_at(view.ty, view.offset, false, &mut |part, within| {
            if let Shape::Array { element, count: Some(count) } = types.get(part).shape {
                array = (types.get(part).size == turn).then_some((within, types.size(element), count as i64));
            }
            array.is_some()
        });
        let (within, stride, count) = array?;
        // A first `i` of `n` or more starts beyond its array, and may start in another of that length.
        let is_right = first.is_some_and(|first| (0..count).contains(&first)) || self.arrays_of(view.ty, turn) == 1;
        view.offset -= within - within.checked_rem(stride).filter(|_| is_right)?;
        // `p[i].a[i % n]` steps over whole objects and along the array at once.
        let size = types.get(view.ty).size;
        if view.extent != Extent::One && view.strides[0] > size && !types.is_open_ended(view.ty) {
            let strides = std::mem::take(&mut view.strides);
            view =
                strides.into_iter().try_fold(view.stepped(types, size)?, |view, by| view.stepped(types, by % size))?;
        }
        Some(view)
    }

    /// How many members of a type, at any depth, are arrays of this size.
    fn arrays_of(&self, id: TypeId, bytes: u64) -> usize {
        let ty = self.types.get(id);
        match ty.shape {
            _ if ty.size < bytes => 0,
            Shape::Array { .. } if ty.size == bytes => 1,
            Shape::Array { element, .. } => self.arrays_of(element, bytes),
            _ => ty.fields().iter().map(|field| self.arrays_of(field.ty, bytes)).sum(),
        }
    }
}
