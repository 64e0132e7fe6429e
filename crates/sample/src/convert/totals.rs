//! What is counted over a whole run, and the warnings that follow from it.

use super::resolve::Resolved;
use crate::images::{ImageId, Images};
use crate::perf::{Context, EventId, Layouts, Role, Sample};
use memops_profile::{LevelSamples, MemoryLevel, SampleSource, SampledEvent, Sampling};
use memops_sys::perf::abi;
use std::collections::BTreeMap;

/// A warning lists this many files by name.
const FILES_LISTED: usize = 5;

#[derive(Default)]
pub struct Totals {
    pub overflowed: u64,
    pub dropped: u64,
    pub throttled: bool,
    pub in_kernel: bool,
    events: BTreeMap<EventId, u64>,
    levels: BTreeMap<MemoryLevel, LevelSamples>,
    images: BTreeMap<ImageId, u64>,
    stacks: u64,
    cut_stacks: u64,
}

impl Totals {
    pub fn add(&mut self, sample: &Sample, resolved: &Resolved) {
        *self.events.entry(sample.event).or_default() += 1;
        self.in_kernel |= sample.context == Context::Kernel;
        self.stacks += u64::from(sample.role != Role::Accesses);
        self.cut_stacks += u64::from(resolved.stack_was_cut);
        if let Some(image) = resolved.frames[0].0.image {
            *self.images.entry(image).or_default() += 1;
        }
        if let Some(source) = sample.source {
            let none = LevelSamples { level: source.level, samples: 0, latency: 0, hitm: 0 };
            let level = self.levels.entry(source.level).or_insert(none);
            level.samples += 1;
            level.latency = level.latency.saturating_add(sample.weight);
            level.hitm += u64::from(source.hitm);
        }
    }

    pub fn sampling(&self, layouts: &Layouts) -> Sampling {
        let mut events = BTreeMap::<&str, u64>::new();
        for (event, samples) in &self.events {
            *events.entry(&layouts.events[event.0].name).or_default() += samples;
        }
        // Where the events count their own overflows, a summary of them comes as dropped samples.
        let summed_up = layouts.events.iter().any(|layout| layout.read_format & u64::from(abi::PERF_FORMAT_LOST) != 0);
        Sampling {
            source: match self.events.keys().all(|event| layouts.events[event.0].measures_time()) {
                _ if !self.levels.is_empty() => SampleSource::Memory,
                true => SampleSource::Time,
                false => SampleSource::Events,
            },
            events: events.into_iter().map(|(name, samples)| SampledEvent { name: name.into(), samples }).collect(),
            lost: if summed_up {
                self.overflowed.max(self.dropped)
            } else {
                self.overflowed.saturating_add(self.dropped)
            },
            levels: self.levels.values().copied().collect(),
        }
    }

    pub fn warnings(&self, sampling: &Sampling, images: &Images, kernel: ImageId) -> Vec<String> {
        let live = images.recorded.is_none();
        let mut warnings = Vec::new();
        if sampling.lost > 0 {
            let cure = if live { "lower -F or --stack-bytes" } else { "give `perf record` a lower -F, or a larger -m" };
            warnings.push(format!("{} samples were lost, and {} kept\n  {cure}", sampling.lost, sampling.samples()));
        }
        if self.throttled {
            warnings.push("the kernel throttled sampling, so some time has too few samples\n  lower -F".into());
        }
        if self.cut_stacks * 20 > self.stacks {
            let cure = if live { "raise --stack-bytes, up to 65528" } else { "record with `--call-graph dwarf,65528`" };
            let share = self.cut_stacks * 100 / self.stacks.max(1);
            warnings.push(format!(
                "{share}% of the stacks are deeper than their copy, and lack their outer callers\n  {cure}"
            ));
        }
        if sampling.source == SampleSource::Events && sampling.events.len() > 1 {
            let names: Vec<_> = sampling.events.iter().map(|event| event.name.as_str()).collect();
            warnings.push(format!(
                "samples of different events are added up: {}\n  pick one with --event",
                names.join(", ")
            ));
        }
        let binary = |image| images.binary(image);
        if let Some(files) = self.list(images, |image| image != kernel && binary(image).is_none()) {
            let cure = match live {
                true => "keep them readable and in place until the recording ends",
                false => {
                    "put those very builds in a folder and pass --debug-dir FOLDER, or unpack a `perf archive` in ~/.debug"
                }
            };
            warnings.push(format!(
                "samples have only addresses in files that are missing or have changed: {files}\n  {cure}"
            ));
        }
        if let Some(files) = self.list(images, |image| binary(image).is_some_and(|found| !found.is_native())) {
            warnings.push(format!("samples have functions but no types in files that are not x86-64: {files}"));
        }
        warnings
    }

    /// The chosen files that have samples, most first.
    fn list(&self, images: &Images, chosen: impl Fn(ImageId) -> bool) -> Option<String> {
        let mut files: Vec<_> = self.images.iter().filter(|(image, _)| chosen(**image)).collect();
        files.sort_by_key(|(_, samples)| std::cmp::Reverse(**samples));
        let entry = |(image, samples): &(&ImageId, &u64)| format!("{} ({samples})", images.path(**image).display());
        let mut listed: Vec<_> = files.iter().take(FILES_LISTED).map(entry).collect();
        if files.len() > FILES_LISTED {
            listed.push(format!("and {} more", files.len() - FILES_LISTED));
        }
        (!listed.is_empty()).then(|| listed.join(", "))
    }
}
