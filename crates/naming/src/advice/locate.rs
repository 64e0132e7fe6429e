//! Where the object that an access touched starts, and what else lies around it.

use crate::join::Named;
use crate::process::ProcessNames;
use crate::root::Root;
use crate::statics::Data;
use crate::types::Ty;
use memops_observed::{Class, Offsets, SiteId, Spot};

/// Finds the objects that one site reaches in one class.
#[derive(Clone, Copy)]
pub(crate) enum Locator {
    /// `count` objects, the first at this offset of the class.
    Spaced { ty: Ty, first: u64, stride: u64, count: u64, fills_block: bool },
    /// Wherever they are, the instruction reaches this far into them.
    Claimed { ty: Ty, offset: u64 },
}

impl Locator {
    pub fn ty(&self) -> Ty {
        let (Self::Spaced { ty, .. } | Self::Claimed { ty, .. }) = *self;
        ty
    }

    /// From an offset in the class to the one in the object.
    pub fn offset_in_object(&self, offset: u64) -> Option<u64> {
        match *self {
            Self::Claimed { offset, .. } => Some(offset),
            Self::Spaced { ty, first, stride, count, .. } => {
                let distance = offset.checked_sub(first)?;
                match stride {
                    0 => (distance < ty.size || ty.tail().is_some()).then_some(distance),
                    _ => Some(distance % stride).filter(|&inner| distance / stride < count && inner < ty.size),
                }
            }
        }
    }
}

impl ProcessNames<'_> {
    /// For the outermost record that `named` gives to this access.
    pub fn locator(&self, site: SiteId, spot: Spot, named: &Named) -> Option<Locator> {
        let Named::Members { ty, .. } = *named else { return None };
        let spaced = |root: &Root, origin: u64, fills_block| {
            let (first, stride) = (root.bases.first.wrapping_sub(origin), root.bases.stride);
            let count = (root.bases.last - root.bases.first).checked_div(stride).unwrap_or(0) + 1;
            let locator = Locator::Spaced { ty, first, stride, count, fills_block };
            (root.ty == ty && root.is_regular() && locator.offset_in_object(spot.offset).is_some()).then_some(locator)
        };
        let by_object = match self.class(spot.class) {
            Class::Heap { stats, .. } => {
                (self.objects[spot.class.index()].records_at(Offsets::single(spot.offset)).into_iter())
                    .find_map(|root| spaced(root, 0, stats.max_size == ty.size))
            }
            Class::Static { start } => match &*self.data_at(spot) {
                Data::Variable(global) => global.root.as_ref().and_then(|root| spaced(root, start.address, false)),
                _ => None,
            },
            _ => None,
        };
        by_object.or_else(|| {
            let claim = self.testimony(site).claim().filter(|claim| claim.ty == ty && claim.index.is_none())?;
            Some(Locator::Claimed { ty, offset: claim.offset })
        })
    }
}
