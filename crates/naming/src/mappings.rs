//! Object evidence for memory that no allocator gave out: mappings, pools and thread-local storage.

use crate::claim::Claim;
use crate::join::{Named, Touch, Verdict};
use crate::object::{Object, Survey};
use crate::process::ProcessNames;
use memops_observed::{Class, ModuleId, Observation, Tally};
use memops_profile::{BlockStats, Mode};
use std::collections::BTreeMap;
use std::ops::Range;

/// For the code of each module, the stretches of addresses in which it found a regular layout, in order.
///
/// Modules are kept apart because the loader has used and unmapped the addresses that a program's first mappings get.
#[derive(Default)]
pub(crate) struct Mappings(BTreeMap<ModuleId, Vec<Stretch>>);

type Stretch = (Range<u64>, Object);
/// Some bytes, the claim on them, and the index of its tally.
type Sighting<'a> = (Range<u64>, &'a Claim, u32);

impl ProcessNames<'_> {
    pub fn mappings(&self) -> &Mappings {
        self.mappings.get_or_init(|| {
            // The sampler sees no allocator, so one address may have held many objects.
            if self.namer.mode == Mode::Sample {
                return Mappings::default();
            }
            let mut sightings: BTreeMap<ModuleId, Vec<Sighting>> = BTreeMap::new();
            let mapped = self.observation.classes.iter().enumerate().filter(|(_, class)| **class == Class::Mapped);
            for &index in mapped.flat_map(|(at, _)| self.by_class.indexes(at)) {
                let tally = &self.observation.tally(index);
                // A thread-local variable is left out, or the loader's clearing of it would count as the program's.
                if let Some(claim) = self.testimony(tally.site).claim()
                    && claim.ty.is_record()
                    && claim.variable.is_none()
                    && let Some(module) = self.observation.sites[tally.site.index()].code.module
                    && let Some(bytes) = extent(claim, tally)
                {
                    sightings.entry(module).or_default().push((bytes, claim, index));
                }
            }
            Mappings(sightings.into_iter().map(|(module, seen)| (module, stretches(self.observation, seen))).collect())
        })
    }
}

/// The bytes of the objects that a tally touched.
fn extent(claim: &Claim, tally: &Tally) -> Option<Range<u64>> {
    let (first, last) = (tally.offsets.first.checked_sub(claim.offset)?, tally.offsets.last - claim.offset);
    Some(first..last.checked_add(claim.ty.size.max(claim.offset + 1))?)
}

fn stretches(observation: &Observation, mut sightings: Vec<Sighting>) -> Vec<Stretch> {
    sightings.sort_unstable_by_key(|(bytes, ..)| bytes.start);
    let endless = BlockStats { min_size: u64::MAX, max_size: u64::MAX, ..BlockStats::default() };
    let (mut stretches, mut rest) = (Vec::new(), sightings.into_iter().peekable());
    while let Some((mut bytes, claim, tally)) = rest.next() {
        let mut survey = Survey::new(&endless);
        survey.add(claim, &observation.tally(tally));
        while let Some((next, claim, tally)) = rest.next_if(|(next, ..)| next.start < bytes.end) {
            bytes.end = bytes.end.max(next.end);
            survey.add(claim, &observation.tally(tally));
        }
        let object = survey.finish_as_seen();
        // With fewer accesses than objects, some of the objects are only presumed.
        if matches!(object.records[..], [root] if !object.is_pool && root.weight >= root.instances()) {
            stretches.push((bytes, object));
        }
    }
    stretches
}

impl Mappings {
    /// Names an access by the code of `module`, or with `None` a place.
    ///
    /// Nothing tells when such memory is put to another use, so another module's layout only counts if the code agrees.
    pub fn name(&self, touch: Touch, module: Option<ModuleId>) -> (Named, Verdict) {
        let named = self.0.iter().filter_map(|(&surveyor, stretches)| {
            let (bytes, object) =
                stretches.get(stretches.partition_point(|(bytes, _)| bytes.end <= touch.offsets.first))?;
            (bytes.start <= touch.offsets.first && touch.offsets.last < bytes.end).then_some(())?;
            let (named, verdict) = touch.in_block(object);
            let Named::Members { ty, .. } = named else { return None };
            let is_trusted = verdict == Verdict::Agrees || module.is_none_or(|module| module == surveyor);
            is_trusted.then_some((ty.rank(), (named, verdict)))
        });
        named.max_by_key(|(rank, _)| *rank).map_or_else(|| (touch.by_code(), Verdict::Untested), |(_, found)| found)
    }
}
