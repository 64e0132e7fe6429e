//! The processes of a run that starts any number of them, in memory that follows sites and types.
//!
//! The longest-running programs stay whole. The accesses, heap sites and leaks of the others are added up, and one of
//! them carries the sums. So every total is exact, and only the split among short programs is lost.

use crate::{Access, BlockStats, Counts, HeapSite, LeakGroup, Process, Reachability, StackId, Subject, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::mem::take;

const WHOLE_PROGRAMS: usize = 64;

#[derive(Clone, Default)]
pub struct Pool {
    whole: Vec<Process>,
    pooled: Vec<Process>,
    accesses: HashMap<(Subject, Option<StackId>), Counts, BuildHasherDefault<DefaultHasher>>,
    sites: BTreeMap<(Option<StackId>, Option<TypeId>), HeapSite>,
    leaks: BTreeMap<(Reachability, Option<StackId>, Option<TypeId>), LeakGroup>,
}

impl Pool {
    pub fn add(&mut self, process: Process) {
        let lifetime = |process: &Process| process.identity.end_ns.saturating_sub(process.identity.start_ns);
        let place = self.whole.partition_point(|other| lifetime(other) >= lifetime(&process));
        self.whole.insert(place, process);
        if self.whole.len() > WHOLE_PROGRAMS
            && let Some(shortest) = self.whole.pop()
        {
            self.pool(shortest);
        }
    }

    fn pool(&mut self, mut process: Process) {
        for Access { subject, code, counts } in take(&mut process.accesses) {
            *self.accesses.entry((subject, code)).or_default() += counts;
        }
        for group in process.leaks.iter_mut().flat_map(|leaks| take(&mut leaks.groups)) {
            match self.leaks.get_mut(&(group.state, group.stack, group.ty)) {
                Some(sum) => sum.absorb(group),
                None => drop(self.leaks.insert((group.state, group.stack, group.ty), group)),
            }
        }
        // A program with no scan keeps its sites, which say whether it needed one.
        if let (Some(heap), Some(_)) = (&mut process.heap, &process.leaks) {
            // Peaks add up only among programs that ran at the same time, so each keeps its own, under no stack.
            let mut peak = BlockStats::default();
            for mut site in take(&mut heap.sites) {
                peak.peak_blocks = peak.peak_blocks.saturating_add(take(&mut site.stats.peak_blocks));
                peak.peak_bytes = peak.peak_bytes.saturating_add(take(&mut site.stats.peak_bytes));
                match self.sites.get_mut(&(site.stack, site.ty)) {
                    Some(sum) => sum.absorb(site),
                    None => drop(self.sites.insert((site.stack, site.ty), site)),
                }
            }
            heap.sites =
                Vec::from_iter((peak.peak_blocks > 0).then(|| HeapSite { stats: peak, ..HeapSite::default() }));
        }
        process.identity.pooled = true;
        self.pooled.push(process);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.whole.iter().chain(&self.pooled)
    }

    /// Says what was added up, if anything was.
    pub fn warning(&self) -> Option<String> {
        (!self.pooled.is_empty()).then(|| {
            format!(
                "all but the {WHOLE_PROGRAMS} longest-running of {} programs are added up: the totals are whole, but \
                 `--process` cannot pick them and their peaks have no stack\n  record such a program by itself",
                WHOLE_PROGRAMS + self.pooled.len()
            )
        })
    }

    /// Every process, in the order of their start.
    pub fn finish(mut self) -> Vec<Process> {
        if let Some(carrier) = self.pooled.first_mut() {
            carrier.accesses =
                self.accesses.into_iter().map(|((subject, code), counts)| Access { subject, code, counts }).collect();
            carrier.accesses.sort_unstable_by(|a, b| (&a.subject, a.code).cmp(&(&b.subject, b.code)));
        }
        if let Some(leaks) = self.pooled.iter_mut().find_map(|process| process.leaks.as_mut()) {
            leaks.groups = self.leaks.into_values().collect();
        }
        if let Some(heap) = self.pooled.iter_mut().find_map(|process| process.leaks.as_ref().and(process.heap.as_mut()))
        {
            heap.sites.extend(self.sites.into_values());
        }
        self.whole.append(&mut self.pooled);
        self.whole.sort_by_key(|process| (process.identity.start_ns, process.identity.pid));
        self.whole
    }
}
