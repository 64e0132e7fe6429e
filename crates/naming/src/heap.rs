//! Heap sites and leaks: classes merged by stack and type.

use crate::process::ProcessNames;
use memops_observed::{CallTotal, Class, ClassId};
use memops_profile::{BlockStats, BlockUsage, Heap, HeapSite, HistogramRun, LeakGroup, Leaks, StackTotal};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

impl ProcessNames<'_> {
    pub fn heap(&self) -> Option<Heap> {
        let events = self.observation.heap.as_ref()?;
        let mut sites: Vec<HeapSite> = Vec::new();
        let mut indices: FxHashMap<_, usize> = FxHashMap::default();
        for (index, class) in self.observation.classes.iter().enumerate() {
            let Class::Heap { stack, stats, usage } = class else { continue };
            if stats.blocks == 0 && stats.end_blocks == 0 && stats.peak_blocks == 0 && !is_used(usage) {
                continue;
            }
            let ty = self.class_type(ClassId(index as u32)).map(|ty| self.type_id(ty));
            let site = HeapSite { stack: self.allocation_stack(*stack), ty, stats: *stats, usage: usage.clone() };
            match indices.entry((site.stack, site.ty)) {
                Entry::Occupied(index) => merge_site(&mut sites[*index.get()], site),
                Entry::Vacant(index) => {
                    index.insert(sites.len());
                    sites.push(site);
                }
            }
        }
        for site in sites.iter_mut().filter(|site| site.stats.min_size != site.stats.max_size) {
            if let Some(usage) = &mut site.usage {
                usage.histogram = None;
            }
        }
        Some(Heap {
            sites,
            peak_ns: events.peak_ns,
            timeline: events.timeline.clone(),
            copies: self.totals(&events.copies),
            ad_hoc: self.totals(&events.ad_hoc),
        })
    }

    pub fn leaks(&self) -> Option<Leaks> {
        let mut found: Vec<_> = self.observation.leaks.as_ref()?.iter().collect();
        // A merged group shows the path of its largest part.
        found.sort_by_key(|group| std::cmp::Reverse(group.bytes));
        let mut groups: BTreeMap<_, LeakGroup> = BTreeMap::new();
        for part in found {
            let stack = match self.observation.classes[part.class.index()] {
                Class::Heap { stack, .. } => self.allocation_stack(stack),
                _ => None,
            };
            let ty = self.class_type(part.class).map(|ty| self.type_id(ty));
            let empty = LeakGroup { state: part.state, stack, ty, blocks: 0, bytes: 0, held_by: Vec::new() };
            let group = groups.entry((part.state, stack, ty)).or_insert(empty);
            group.blocks += part.blocks;
            group.bytes += part.bytes;
            if group.held_by.is_empty() {
                group.held_by = part.held_by.iter().map(|&spot| self.holder(spot)).collect();
            }
        }
        Some(Leaks { groups: groups.into_values().collect() })
    }

    fn totals(&self, totals: &[CallTotal]) -> Vec<StackTotal> {
        let mut merged = BTreeMap::new();
        for part in totals {
            let stack = self.stack(part.stack);
            let sum = merged.entry(stack).or_insert(StackTotal { stack, events: 0, total: 0 });
            sum.events = sum.events.saturating_add(part.events);
            sum.total = sum.total.saturating_add(part.total);
        }
        merged.into_values().collect()
    }
}

fn is_used(usage: &Option<BlockUsage>) -> bool {
    usage.as_ref().is_some_and(|usage| usage.read_bytes != 0 || usage.written_bytes != 0)
}

fn merge_site(site: &mut HeapSite, other: HeapSite) {
    merge_stats(&mut site.stats, &other.stats);
    match (&mut site.usage, other.usage) {
        (Some(usage), Some(other)) => {
            usage.read_bytes += other.read_bytes;
            usage.written_bytes += other.written_bytes;
            usage.used_bytes += other.used_bytes;
            usage.histogram = usage.histogram.take().zip(other.histogram).map(|(a, b)| add_histograms(&a, &b));
        }
        (usage @ None, other) => *usage = other,
        (Some(_), None) => {}
    }
}

fn merge_stats(stats: &mut BlockStats, other: &BlockStats) {
    *stats = BlockStats {
        blocks: stats.blocks + other.blocks,
        bytes: stats.bytes.saturating_add(other.bytes),
        min_size: stats.min_size.min(other.min_size),
        max_size: stats.max_size.max(other.max_size),
        peak_blocks: stats.peak_blocks + other.peak_blocks,
        peak_bytes: stats.peak_bytes + other.peak_bytes,
        end_blocks: stats.end_blocks + other.end_blocks,
        end_bytes: stats.end_bytes + other.end_bytes,
        temporary_blocks: stats.temporary_blocks + other.temporary_blocks,
        lifetime_ns: stats.lifetime_ns.saturating_add(other.lifetime_ns),
        reallocs: stats.reallocs + other.reallocs,
        realloc_moves: stats.realloc_moves + other.realloc_moves,
        realloc_moved_bytes: stats.realloc_moved_bytes + other.realloc_moved_bytes,
    };
}

/// The sum of two histograms whose runs are in order and cover the same block.
fn add_histograms(a: &[HistogramRun], b: &[HistogramRun]) -> Vec<HistogramRun> {
    let mut sum: Vec<HistogramRun> = Vec::new();
    let (mut a, mut b) = (a.iter().peekable(), b.iter().peekable());
    let mut offset = 0;
    while let (Some(left), Some(right)) = (a.peek().copied(), b.peek().copied()) {
        let end = (left.offset + left.length).min(right.offset + right.length);
        let (reads, writes) = (left.reads + right.reads, left.writes + right.writes);
        match sum.last_mut() {
            Some(last) if (last.reads, last.writes) == (reads, writes) => last.length += end - offset,
            _ => sum.push(HistogramRun { offset, length: end - offset, reads, writes }),
        }
        offset = end;
        a.next_if(|run| run.offset + run.length == end);
        b.next_if(|run| run.offset + run.length == end);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(offset: u64, length: u64, reads: u64) -> HistogramRun {
        HistogramRun { offset, length, reads, writes: 0 }
    }

    #[test]
    fn histograms_add_run_by_run() {
        let sum = add_histograms(&[run(0, 8, 1), run(8, 8, 0)], &[run(0, 4, 2), run(4, 4, 0), run(8, 8, 1)]);
        assert_eq!(sum, [run(0, 4, 3), run(4, 12, 1)]);
    }
}
