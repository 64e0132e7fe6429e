//! The samples of one program in one process, added up as they arrive.

use super::lines::Lines;
use super::space::Location;
use crate::binary::Binary;
use crate::images::{ImageId, Images};
use memops_observed::{
    Call, CallId, Class, ClassId, FileAddr, ModuleId, Observation, Offsets, Operand, Site, SiteId, Spot, Tally,
};
use memops_profile::{Counts, Identity};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// An instruction keeps this many addresses of static data apart, since each may be another variable.
const STATIC_ADDRESSES: usize = 256;

/// The memory that a sample touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Stack,
    /// The segment that starts at this address of an image.
    Static(ImageId, u64),
    Mapped,
    Unknown,
}

pub struct Touch {
    pub code: Location,
    pub operand: Operand,
    pub width: u64,
    pub object: Object,
    pub offset: u64,
}

#[derive(Default)]
pub struct Process {
    observation: Observation,
    pub samples: u64,
    /// `None` until the hardware has sampled a load or a store.
    pub lines: Option<Lines>,
    images: Vec<ImageId>,
    modules: FxHashMap<ImageId, ModuleId>,
    calls: FxHashMap<Call, CallId>,
    stacks: BTreeMap<CallId, u64>,
    sites: FxHashMap<Site, SiteId>,
    classes: FxHashMap<Object, ClassId>,
    /// Indices of tallies: those of single static addresses, and under `None` the one for all the rest.
    tallies: FxHashMap<(SiteId, ClassId), FxHashMap<Option<u64>, usize>>,
}

impl Process {
    pub fn identity(&mut self) -> &mut Identity {
        &mut self.observation.identity
    }

    fn file_address(&mut self, location: Location) -> FileAddr {
        let module = location
            .image
            .map(|image| *self.modules.entry(image).or_insert_with(|| ModuleId(push(&mut self.images, image))));
        FileAddr { module, address: location.address }
    }

    /// `frames` are innermost first, each with whether it was interrupted.
    pub fn add_stack(&mut self, frames: &[(Location, bool)]) {
        let innermost = frames.iter().rev().fold(None, |caller, &(location, interrupted)| {
            let call = Call { address: self.file_address(location), interrupted, caller };
            Some(*self.calls.entry(call).or_insert_with(|| CallId(push(&mut self.observation.calls, call))))
        });
        if let Some(innermost) = innermost {
            *self.stacks.entry(innermost).or_default() += 1;
        }
    }

    pub fn add_touch(&mut self, touch: &Touch, counts: Counts) -> (SiteId, Spot) {
        let site = Site { code: self.file_address(touch.code), operand: touch.operand };
        let site = *self.sites.entry(site).or_insert_with(|| SiteId(push(&mut self.observation.sites, site)));
        let class = self.class(touch.object);
        let known = self.tallies.entry((site, class)).or_default();
        let apart = matches!(touch.object, Object::Static(..))
            && (known.len() < STATIC_ADDRESSES || known.contains_key(&Some(touch.offset)));
        let index = *known.entry(apart.then_some(touch.offset)).or_insert_with(|| {
            let offsets = Offsets { first: touch.offset, last: touch.offset, stride: 0 };
            let (min_width, max_width) = (touch.width, touch.width);
            let tally = Tally { site, class, offsets, min_width, max_width, counts: Counts::default() };
            push(&mut self.observation.tallies, tally) as usize
        });
        let tally = &mut self.observation.tallies[index];
        tally.offsets = widened(tally.offsets, touch.offset);
        tally.counts += counts;
        (site, Spot { class, offset: touch.offset })
    }

    fn class(&mut self, object: Object) -> ClassId {
        let class = match object {
            Object::Stack => Class::Stack,
            Object::Static(image, address) => {
                Class::Static { start: self.file_address(Location { image: Some(image), address }) }
            }
            Object::Mapped => Class::Mapped,
            Object::Unknown => Class::Overflow,
        };
        *self.classes.entry(object).or_insert_with(|| ClassId(push(&mut self.observation.classes, class)))
    }

    /// `function` names an address of code, in case no ELF symbol does.
    pub fn finish(self, images: &Images, mut function: impl FnMut(Location) -> Option<String>) -> Observation {
        let mut observation = self.observation;
        observation.modules = self.images.iter().map(|&image| images.module(image)).collect();
        let missing = self.images.iter().filter(|&&image| !images.binary(image).is_some_and(Binary::is_native));
        observation.sampled.missing = missing.map(|image| self.modules[image]).collect();
        let name = observation.identity.command.first().map_or("", String::as_str);
        observation.sharing = self.lines.map(|lines| lines.finish(name));
        observation.sampled.samples = self.samples;
        observation.sampled.stacks = self.stacks.into_iter().collect();
        let mut functions = FxHashMap::default();
        let calls = observation.calls.iter().map(|call| (call.address, call.interrupted));
        for (code, interrupted) in calls.chain(observation.sites.iter().map(|site| (site.code, true))) {
            let image = code.module.map(|module| self.images[module.index()]);
            let address = code.address.wrapping_sub(u64::from(!interrupted));
            functions.entry(code).or_insert_with(|| function(Location { image, address }));
        }
        observation.sampled.functions = functions.into_iter().filter_map(|(at, name)| Some((at, name?))).collect();
        observation
    }
}

fn push<T>(table: &mut Vec<T>, entry: T) -> u32 {
    table.push(entry);
    table.len() as u32 - 1
}

fn widened(offsets: Offsets, offset: u64) -> Offsets {
    let (mut stride, mut distance) = (offsets.stride, offset.abs_diff(offsets.first));
    while distance != 0 {
        (stride, distance) = (distance, stride % distance);
    }
    Offsets { first: offsets.first.min(offset), last: offsets.last.max(offset), stride }
}
