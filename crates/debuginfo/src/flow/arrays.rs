//! The pointers that a function indexes or steps, which lead to arrays wherever it uses them.
//!
//! Past the end of what any other pointer leads to lies a larger object, and not a neighbour.

use super::query::Query;
use super::values::{NodeId, Origin};
use super::view::View;
use crate::types::Extent;
use crate::{Source, TypeId};
use rustc_hash::FxHashSet;

/// Stands for all the values of one pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pointer {
    /// Each load from this offset of an object, as `stack->top` is loaded again and again.
    Member(i64),
    Node(NodeId),
}

impl Query<'_> {
    fn pointer(&self, node: NodeId) -> Pointer {
        match self.analysis.trace.values.origin(node) {
            Origin::Load(address, _) => Pointer::Member(address.offset),
            _ => Pointer::Node(node),
        }
    }

    /// The view of `node`, with what the function shows of its extent.
    pub fn with_extent(&self, node: NodeId, view: View) -> View {
        let is_array = view.extent == Extent::Unknown && self.analysis.arrays.contains(&(self.pointer(node), view.ty));
        if is_array { View { extent: Extent::Array, ..view } } else { view }
    }

    pub fn find_arrays(&self) -> FxHashSet<(Pointer, TypeId)> {
        let (trace, mut arrays) = (&self.analysis.trace, FxHashSet::default());
        let is_array = |view: &View| view.extent >= Extent::Array && self.types.is_record(view.ty);
        for node in trace.values.all_nodes() {
            let Origin::Join(inputs) = trace.values.origin(node) else { continue };
            for view in self.analysis.inherited[node.index()].iter().flatten().filter(|view| is_array(view)) {
                let nodes = inputs.iter().filter_map(|input| input.0.node());
                arrays.extend(nodes.chain([node]).map(|node| (self.pointer(node), view.ty)));
            }
        }
        for (point, touch) in trace.touches.iter().enumerate() {
            let Some(address) = touch.address else { continue };
            let spot = self.analysis.spot(point);
            if address.node().is_none() {
                let form = trace.values.form(address.form);
                for (view, _) in self.views(address, spot).iter().filter(|(view, _)| is_array(view)) {
                    let bases = form.terms().iter().filter(|term| term.1 == 1);
                    arrays.extend(bases.map(|term| (self.pointer(term.0), view.ty)));
                }
            }
            // `stack->top++` stores a pointer that is one element from the one that was loaded.
            if let Some(word) = touch.word.filter(|word| word.offset != 0)
                && let Some(Origin::Load(from, _)) = word.node().map(|node| trace.values.origin(node))
                && *from == address
            {
                let held = self.contents(address, spot, Source::Use).into_iter().map(|view| view.ty);
                let stepped = held.filter(|&ty| word.offset.checked_rem(self.types.size(ty)) == Some(0));
                arrays.extend(
                    stepped.filter(|&ty| self.types.is_record(ty)).map(|ty| (Pointer::Member(from.offset), ty)),
                );
            }
        }
        arrays
    }
}
