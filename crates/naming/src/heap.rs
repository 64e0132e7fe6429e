//! Heap sites and leaks: classes merged by stack and type.

use crate::process::ProcessNames;
use memops_observed::{CallTotal, Class, ClassId};
use memops_profile::{BlockUsage, Heap, HeapSite, LeakGroup, Leaks, StackTotal};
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
                Entry::Occupied(index) => sites[*index.get()].absorb(site),
                Entry::Vacant(index) => {
                    index.insert(sites.len());
                    sites.push(site);
                }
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
            let (state, blocks, bytes) = (part.state, part.blocks, part.bytes);
            let held_by = part.held_by.iter().map(|&spot| self.holder(spot)).collect();
            let empty = LeakGroup { state, stack, ty, blocks: 0, bytes: 0, held_by: Vec::new() };
            groups.entry((state, stack, ty)).or_insert(empty).absorb(LeakGroup {
                state,
                stack,
                ty,
                blocks,
                bytes,
                held_by,
            });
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
