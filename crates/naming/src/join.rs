//! The join: what one tally touched, going by its instruction and its object.

use crate::claim::{Claim, Testimony};
use crate::members::{Beyond, Paths, any_leaf, is_whole_scalar, touched};
use crate::object::{Object, holds_scalar, hosts};
use crate::root::Root;
use crate::types::Ty;
use memops_debuginfo::ScalarKind;
use memops_observed::Offsets;
use memops_profile::UnknownReason;
use std::sync::Arc;

/// A `Subject` whose types are not yet in the profile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Named {
    Members { ty: Ty, paths: Paths },
    Scalar { variable: Option<Arc<str>>, ty: Ty },
    Unknown(UnknownReason),
}

/// How an instruction's record compares with the type of the object that it touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// One of the two has nothing to say.
    Untested,
    Agrees,
    Disagrees,
}

/// Accesses of one width by one instruction.
#[derive(Clone, Copy)]
pub(crate) struct Touch<'a> {
    pub testimony: &'a Testimony,
    pub offsets: Offsets,
    pub width: u64,
}

const CONFLICT: Named = Named::Unknown(UnknownReason::Conflict);

impl Touch<'_> {
    /// By the instruction alone.
    pub fn by_code(&self) -> Named {
        match self.testimony.claims.as_slice() {
            [] => self.unknown(),
            [claim] => self.by_claim(claim),
            _ => CONFLICT,
        }
    }

    pub fn by_claim(&self, claim: &Claim) -> Named {
        if !claim.ty.is_record() {
            return Named::Scalar { variable: claim.variable.clone(), ty: claim.ty };
        }
        let beyond = if claim.in_array && claim.ty.tail().is_none() { Beyond::Neighbour } else { Beyond::Tail };
        self.members(claim.ty, touched(claim.ty, claim.offset, self.width, beyond, self.testimony.hints(&claim.route)))
    }

    /// In a variable, whose declared type outranks any view that the code takes of it, unless it is raw storage.
    pub fn in_variable(&self, root: &Root, name: &Arc<str>) -> (Named, Verdict) {
        let by_root = || match root.ty.is_record() {
            true => self.by_root(root),
            false => Some(Named::Scalar { variable: Some(name.clone()), ty: root.ty }),
        };
        let mut records = self.testimony.claims.iter().filter(|claim| claim.ty.is_record());
        if records.clone().next().is_none() {
            return (by_root().unwrap_or_else(|| self.by_code()), Verdict::Untested);
        }
        if let Some(claim) = records.find(|claim| root.encloses(claim, self.offsets)) {
            return (self.lifted(root, claim), Verdict::Agrees);
        }
        // An array of any scalar may serve as a pool.
        if !root.ty.is_record() || root.has_leaf(self.offsets, &|leaf, _| leaf.is_storage()) {
            return (self.by_code(), Verdict::Untested);
        }
        (by_root().unwrap_or(CONFLICT), Verdict::Disagrees)
    }

    pub fn in_block(&self, object: &Object) -> (Named, Verdict) {
        let roots = object.records_at(self.offsets);
        match self.testimony.claims.as_slice() {
            [] => (self.untyped_in_block(object, &roots), Verdict::Untested),
            // The object would start before the block: this is a header, such as the count that `new[]` keeps.
            [claim] if claim.index.is_none() && self.offsets.first < claim.offset => {
                (self.untyped_in_block(object, &roots), Verdict::Untested)
            }
            [claim] if claim.ty.is_record() => self.record_in_block(claim, object, &roots),
            [claim] => (self.scalar_in_block(claim, object, &roots), Verdict::Untested),
            rivals => match roots.as_slice() {
                [root] => match rivals.iter().find(|claim| root.encloses(claim, self.offsets)) {
                    Some(claim) => (self.lifted(root, claim), Verdict::Agrees),
                    None => (CONFLICT, Verdict::Disagrees),
                },
                _ => (CONFLICT, Verdict::Untested),
            },
        }
    }

    fn record_in_block(&self, claim: &Claim, object: &Object, roots: &[&Root]) -> (Named, Verdict) {
        let Some(strongest) = roots.iter().max_by_key(|root| root.weight).filter(|_| !object.is_pool) else {
            return (self.by_claim(claim), Verdict::Untested);
        };
        if strongest.encloses(claim, self.offsets) {
            let is_certain = roots.len() == 1 && object.is_certain(strongest);
            return (if is_certain { self.lifted(strongest, claim) } else { self.by_claim(claim) }, Verdict::Agrees);
        }
        // Raw storage takes the type that other instructions place in it.
        if any_leaf(claim.ty, claim.offset, true, &|leaf, _| leaf.is_raw())
            && object.records.iter().any(|host| hosts(host, strongest) && host.encloses(claim, self.offsets))
        {
            let placed = self.by_root(strongest).filter(|_| roots.len() == 1 && self.width <= strongest.ty.size);
            return (placed.unwrap_or_else(|| self.by_claim(claim)), Verdict::Agrees);
        }
        // An index with a constant folded into it can make the code seem to walk the next array of the same type.
        if claim.index.is_some() && roots.len() == 1 && strongest.ty == claim.ty && strongest.is_array() {
            return (self.by_root(strongest).unwrap_or(CONFLICT), Verdict::Disagrees);
        }
        let is_tested =
            strongest.spans(self.offsets) && !strongest.has_leaf(self.offsets, &|leaf, _| leaf.is_storage());
        (self.by_claim(claim), if is_tested { Verdict::Disagrees } else { Verdict::Untested })
    }

    fn scalar_in_block(&self, claim: &Claim, object: &Object, roots: &[&Root]) -> Named {
        let is_copy = claim.is_untyped() && self.width != claim.ty.size;
        let fits = |root: &&Root| is_copy || root.has_leaf(self.offsets, &|leaf, at| holds_scalar(leaf, at, claim.ty));
        let stands_alone = object.scalars.iter().any(|root| root.ty == claim.ty && root.may_hold(self.offsets));
        let named = match roots {
            _ if stands_alone || object.is_pool || !roots.iter().all(fits) => None,
            [] => None,
            [root] => self.by_root(root),
            _ => Some(CONFLICT),
        };
        // A vector is how the code moves the memory, and not what the memory holds.
        let elements = || self.scalars_in(object).filter(|_| claim.ty.scalar_kind() == Some(ScalarKind::Vector));
        named.or_else(elements).unwrap_or_else(|| self.by_claim(claim))
    }

    fn untyped_in_block(&self, object: &Object, roots: &[&Root]) -> Named {
        let mut scalars = object.scalars.iter().filter(|root| root.may_hold(self.offsets));
        match roots {
            [] => self.scalars_in(object).unwrap_or_else(|| self.unknown()),
            [root] if root.is_regular() => {
                let is_member = || root.has_leaf(self.offsets, &|leaf, at| is_whole_scalar(leaf, at, self.width));
                if scalars.any(|scalar| scalar.ty.size == self.width || !is_member()) {
                    return CONFLICT;
                }
                self.by_root(root).unwrap_or_else(|| self.unknown())
            }
            _ if object.is_pool => self.unknown(),
            _ => CONFLICT,
        }
    }

    /// The array of scalars that holds the bytes. A buffer that is read in several widths is still a buffer.
    fn scalars_in(&self, object: &Object) -> Option<Named> {
        let is = |root: &Root, kind| root.ty.scalar_kind() == Some(kind);
        let best = (object.scalars.iter())
            .filter(|root| root.may_hold(self.offsets) && root.spans(self.offsets) && !object.is_pool)
            .filter(|root| self.width.is_multiple_of(root.ty.size))
            .max_by_key(|root| {
                (!is(root, ScalarKind::Vector), root.ty.size == self.width, is(root, ScalarKind::Byte), root.weight)
            });
        best.map(|root| Named::Scalar { variable: None, ty: root.ty })
    }

    /// By the object alone.
    fn by_root(&self, root: &Root) -> Option<Named> {
        let (Self { offsets, width, .. }, hints) = (*self, self.testimony.hints(&[]));
        let paths = root.members(offsets, width, hints).or_else(|| root.walked_member(offsets, width, hints))?;
        (!paths.is_empty()).then_some(Named::Members { ty: root.ty, paths })
    }

    /// The instruction fixes the member, and the object adds the type around it.
    fn lifted(&self, root: &Root, claim: &Claim) -> Named {
        if root.ty == claim.ty && !root.is_array() {
            return self.by_claim(claim);
        }
        match root.route_to(claim, self.offsets) {
            Some((mut route, point)) => {
                route.extend_from_slice(&claim.route);
                self.members(root.ty, root.touched(point, self.width, self.testimony.hints(&route)))
            }
            None => self.by_claim(claim),
        }
    }

    fn members(&self, ty: Ty, paths: Paths) -> Named {
        if paths.is_empty() { self.unknown() } else { Named::Members { ty, paths } }
    }

    fn unknown(&self) -> Named {
        Named::Unknown(if self.testimony.described { UnknownReason::NoEvidence } else { UnknownReason::NoDebugInfo })
    }
}
