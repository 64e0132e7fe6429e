//! Which file each executable page of a process comes from.

use crate::images::{ImageId, Images};
use std::collections::BTreeMap;
use std::ops::Range;

/// An address in an image's file, or in the process where no image covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub image: Option<ImageId>,
    pub address: u64,
}

#[derive(Clone, Copy)]
struct Region {
    end: u64,
    /// Added to an address, this gives the offset in the file.
    to_offset: u64,
    image: ImageId,
}

#[derive(Clone, Default)]
pub struct AddressSpace(BTreeMap<u64, Region>);

impl AddressSpace {
    /// No record reports an unmapping: code goes when something else is mapped over it.
    pub fn map(&mut self, range: Range<u64>, file: Option<(ImageId, u64)>) {
        if range.is_empty() {
            return;
        }
        while let Some((&start, &old)) = self.0.range(..range.end).next_back().filter(|(_, old)| old.end > range.start)
        {
            self.0.remove(&start);
            if start < range.start {
                self.0.insert(start, Region { end: range.start, ..old });
            }
            if old.end > range.end {
                self.0.insert(range.end, old);
            }
        }
        if let Some((image, offset)) = file {
            self.0.insert(range.start, Region { end: range.end, to_offset: offset.wrapping_sub(range.start), image });
        }
    }

    /// Code in a file that is missing goes by its offset.
    pub fn code(&self, address: u64, images: &Images) -> Location {
        match self.0.range(..=address).next_back().filter(|(_, region)| address < region.end) {
            Some((&start, region)) => {
                let shift = shift(start, region, images).unwrap_or(region.to_offset);
                Location { image: Some(region.image), address: address.wrapping_add(shift) }
            }
            None => Location { image: None, address },
        }
    }

    /// The place of an address in a module's data, which lies just after or just before its code.
    pub fn data(&self, address: u64, images: &Images) -> Option<(ImageId, u64)> {
        let neighbours = self.0.range(..=address).next_back().into_iter().chain(self.0.range(address..).next());
        neighbours.into_iter().find_map(|(&start, region)| {
            let linked = address.wrapping_add(shift(start, region, images)?);
            images.binary(region.image)?.segment_start(linked).map(|_| (region.image, linked))
        })
    }
}

/// Added to an address of the process, this gives the address in the file.
fn shift(start: u64, region: &Region, images: &Images) -> Option<u64> {
    let mapped = start.wrapping_add(region.to_offset)..region.end.wrapping_add(region.to_offset);
    Some(region.to_offset.wrapping_add(images.binary(region.image)?.offset_to_address(mapped)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_replaces_only_what_it_covers() {
        let mut images = Images::default();
        let [old, new] = ["old", "new"].map(|name| images.add(name.as_ref(), None));
        let mut space = AddressSpace::default();
        space.map(0x1000..0x5000, Some((old, 0)));
        space.map(0x2000..0x3000, Some((new, 0x7000)));
        space.map(0x3000..0x4000, None);
        let at = |address| space.code(address, &images);
        assert_eq!(at(0x1fff), Location { image: Some(old), address: 0xfff });
        assert_eq!(at(0x2000), Location { image: Some(new), address: 0x7000 });
        assert_eq!(at(0x3000), Location { image: None, address: 0x3000 });
        assert_eq!(at(0x4000), Location { image: Some(old), address: 0x3000 });
    }
}
