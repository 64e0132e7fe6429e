//! `container_of` and downcasts whose result has no location, because the compiler folded it into the addresses.

use super::query::Query;
use super::values::Spot;
use super::view::{Located, View};
use crate::types::Extent;
use crate::{Shape, Source, TypeId};

impl Query<'_> {
    /// The object around one of `parts`, for an access that lies outside them all.
    ///
    /// The step's own function must have a pointer to such an object that was optimised away, and only one way to place
    /// the part in it may put the access on a member of its width.
    pub fn container(&self, parts: &[Located], spot: Spot, width: u64) -> Option<Located> {
        let (types, analysis) = (self.types, self.analysis);
        let part = parts.iter().find(|part| !part.inside && part.index.is_none())?.view;
        let address = analysis.steps[spot.point].address;
        let scope = analysis.scopes[spot.point];
        let from_scope = &analysis.unplaced[analysis.unplaced.partition_point(|variable| variable.scope < scope)..];
        let variables = from_scope
            .iter()
            .take_while(|variable| variable.scope == scope)
            .filter(|variable| variable.code.contains(&address));
        let pointees =
            variables.filter_map(|variable| types.pointee(types.of(types.dwarf.entry(variable.entry)?.type_id()?)?));
        let mut placements = Vec::new();
        for outer in pointees {
            self.for_each_part(outer, 0, part.ty, &mut |start| {
                let offset = start + part.offset;
                let is_member = &mut |member, within| {
                    within == 0
                        && matches!(types.get(member).shape, Shape::Scalar(_))
                        && types.get(member).size == width
                };
                if types.any_at(outer, offset, true, is_member) && !placements.contains(&(outer, offset)) {
                    placements.push((outer, offset));
                }
            });
        }
        let [(outer, offset)] = placements[..] else { return None };
        View::new(outer, offset, Extent::One, Source::Use).locate(types)
    }

    /// Visits the offset of each member of `outer`, at any depth, that is a `part`.
    fn for_each_part(&self, outer: TypeId, start: i64, part: TypeId, visit: &mut dyn FnMut(i64)) {
        for field in self.types.get(outer).fields() {
            if self.types.same(field.ty, part) {
                visit(start + field.offset as i64);
            } else {
                self.for_each_part(field.ty, start + field.offset as i64, part, visit);
            }
        }
    }
}
