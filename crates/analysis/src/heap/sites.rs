//! Allocation sites, added up over the processes.

use crate::Stack;
use crate::words::{self, total};
use memops_profile::{HeapSite, HistogramRun, Process, Profile, TypeId};
use serde::Serialize;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// The blocks of one stack and one type.
#[derive(Clone, Serialize)]
pub struct Site<'a> {
    pub stack: Stack<'a>,
    #[serde(skip)]
    pub ty: Option<TypeId>,
    #[serde(rename = "type")]
    pub type_name: Option<&'a str>,
    #[serde(flatten)]
    pub blocks: Blocks,
    pub histogram: Option<Vec<HistogramRun>>,
}

/// `memops_profile::BlockStats` and `BlockUsage` say what these mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Blocks {
    pub blocks: u64,
    pub bytes: u64,
    pub peak_blocks: u64,
    pub peak_bytes: u64,
    pub end_blocks: u64,
    pub end_bytes: u64,
    pub temporary_blocks: u64,
    pub min_size: u64,
    pub max_size: u64,
    pub lifetime_ns: u64,
    pub reallocs: u64,
    pub realloc_moves: u64,
    pub realloc_moved_bytes: u64,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
    pub used_bytes: Option<u64>,
}

impl Blocks {
    fn of(site: &HeapSite, at_peak: bool) -> Self {
        let (stats, usage) = (site.stats, site.usage.as_ref());
        Self {
            blocks: stats.blocks,
            bytes: stats.bytes,
            peak_blocks: if at_peak { stats.peak_blocks } else { 0 },
            peak_bytes: if at_peak { stats.peak_bytes } else { 0 },
            end_blocks: stats.end_blocks,
            end_bytes: stats.end_bytes,
            temporary_blocks: stats.temporary_blocks,
            min_size: stats.min_size,
            max_size: stats.max_size,
            lifetime_ns: stats.lifetime_ns,
            reallocs: stats.reallocs,
            realloc_moves: stats.realloc_moves,
            realloc_moved_bytes: stats.realloc_moved_bytes,
            read_bytes: usage.map(|usage| usage.read_bytes),
            written_bytes: usage.map(|usage| usage.written_bytes),
            used_bytes: usage.map(|usage| usage.used_bytes),
        }
    }

    pub fn sum<'b>(all: impl Iterator<Item = &'b Self>) -> Self {
        let mut sum = Self::default();
        all.for_each(|blocks| sum.add(blocks));
        sum
    }

    pub fn add(&mut self, other: &Self) {
        if other.blocks > 0 {
            self.min_size = if self.blocks == 0 { other.min_size } else { self.min_size.min(other.min_size) };
            self.max_size = self.max_size.max(other.max_size);
        }
        for (sum, more) in [
            (&mut self.blocks, other.blocks),
            (&mut self.bytes, other.bytes),
            (&mut self.peak_blocks, other.peak_blocks),
            (&mut self.peak_bytes, other.peak_bytes),
            (&mut self.end_blocks, other.end_blocks),
            (&mut self.end_bytes, other.end_bytes),
            (&mut self.temporary_blocks, other.temporary_blocks),
            (&mut self.lifetime_ns, other.lifetime_ns),
            (&mut self.reallocs, other.reallocs),
            (&mut self.realloc_moves, other.realloc_moves),
            (&mut self.realloc_moved_bytes, other.realloc_moved_bytes),
        ] {
            *sum = sum.saturating_add(more);
        }
        for (sum, more) in [
            (&mut self.read_bytes, other.read_bytes),
            (&mut self.written_bytes, other.written_bytes),
            (&mut self.used_bytes, other.used_bytes),
        ] {
            *sum = more.map(|more| more.saturating_add(sum.unwrap_or(0))).or(*sum);
        }
    }

    /// `64 B`, or `16 B to 4.1 kB`.
    pub fn sizes(&self) -> String {
        let (least, most) = (words::bytes(self.min_size), words::bytes(self.max_size));
        if least == most { most } else { format!("{least} to {most}") }
    }

    pub fn mean_lifetime_ns(&self) -> u64 {
        self.lifetime_ns.checked_div(self.blocks).unwrap_or(0)
    }
}

/// Every site, with the functions in `skip` dropped from its stack.
pub fn sites<'a>(profile: &'a Profile, skip: &[String]) -> Vec<Site<'a>> {
    let peak_ns = busiest_moment(&profile.processes);
    let mut sites = BTreeMap::new();
    for process in &profile.processes {
        let (start, end) = life(process);
        for site in process.heap.iter().flat_map(|heap| &heap.sites) {
            let stack = Stack::new(profile, site.stack).skipping(skip);
            let blocks = Blocks::of(site, (start..end).contains(&peak_ns));
            let histogram = site.usage.as_ref().and_then(|usage| usage.histogram.as_deref());
            let ty = site.ty.map(|ty| profile.unwrapped(ty));
            match sites.entry((stack.id, ty)) {
                Entry::Vacant(entry) => {
                    let type_name = ty.map(|ty| profile.type_name(ty));
                    entry.insert(Site { stack, ty, type_name, blocks, histogram: histogram.map(<[_]>::to_vec) });
                }
                Entry::Occupied(entry) => {
                    let sum = entry.into_mut();
                    sum.blocks.add(&blocks);
                    sum.histogram = sum.histogram.as_deref().zip(histogram).and_then(|(a, b)| HistogramRun::sum(a, b));
                }
            }
        }
    }
    sites.into_values().collect()
}

/// Takes the peak from each process that is no part of the recording's.
pub fn keep_concurrent_peaks(profile: &mut Profile) {
    let peak_ns = busiest_moment(&profile.processes);
    for process in &mut profile.processes {
        let (start, end) = life(process);
        for site in
            process.heap.iter_mut().filter(|_| !(start..end).contains(&peak_ns)).flat_map(|heap| &mut heap.sites)
        {
            (site.stats.peak_blocks, site.stats.peak_bytes) = (0, 0);
        }
    }
}

/// The time at which the peaks of the living processes have the largest sum.
fn busiest_moment(processes: &[Process]) -> u64 {
    let mut changes = Vec::new();
    for process in processes {
        let sites = process.heap.iter().flat_map(|heap| &heap.sites);
        let peak = i128::from(total(sites.map(|site| site.stats.peak_bytes)));
        let (start, end) = life(process);
        changes.extend([(start, peak), (end, -peak)]);
    }
    changes.sort_unstable();
    let levels = changes.into_iter().scan(0, |level, (time, change)| {
        *level += change;
        Some((*level, time))
    });
    levels.max().map_or(0, |(_, time)| time)
}

/// A process whose end was not seen lives on.
pub(super) fn life(process: &Process) -> (u64, u64) {
    let (start, end) = (process.identity.start_ns, process.identity.end_ns);
    (start, if end > start { end } else { u64::MAX })
}
