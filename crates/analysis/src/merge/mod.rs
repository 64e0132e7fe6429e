//! Many recordings as one, in memory that follows the number of distinct names and not of recordings.
//!
//! The first process of the result has the sum of everything. The others keep only their identities.

pub(crate) mod fold;
mod tables;

use crate::words::total;
use crate::{Error, heap, leaks};
use memops_profile::{Process, Profile, Run, Sampling};
pub(crate) use tables::Ids;
use tables::Tables;

/// Warnings often name a pid, so each recording may bring new ones.
const MAX_WARNINGS: usize = 100;

#[derive(Default)]
pub struct Merger {
    run: Option<Run>,
    merged: u64,
    tables: Tables,
    sum: Process,
    processes: Vec<Process>,
}

impl Merger {
    pub fn add(&mut self, mut profile: Profile) -> Result<(), Error> {
        self.add_run(&profile)?;
        // The recordings are taken to have run side by side, so their peaks add up.
        heap::keep_concurrent_peaks(&mut profile);
        let timeline = heap::timeline::combined(&profile);
        let ids = self.tables.add(&profile);
        for mut process in profile.processes {
            self.processes.push(Process { identity: std::mem::take(&mut process.identity), ..Process::default() });
            fold::append(&mut self.sum, process, &ids);
        }
        fold::compact(&mut self.sum);
        if let Some(heap) = &mut self.sum.heap {
            let ends_at_last_point = [(std::mem::take(&mut heap.timeline), 0), (timeline, 0)];
            heap.timeline = heap::timeline::sum(&ends_at_last_point);
        }
        Ok(())
    }

    fn add_run(&mut self, profile: &Profile) -> Result<(), Error> {
        let more = &profile.run;
        let run = self.run.get_or_insert_with(|| Run { sampling: None, ..more.clone() });
        if run.mode != more.mode {
            let cause = format!("it was recorded in {} mode, and those before it in {} mode", more.mode, run.mode);
            return Err(Error::other(cause, "merge recordings of one mode"));
        }
        if run.cache != more.cache {
            return Err(Error::other(
                "its cache model differs from those before it",
                "record all with the same --l1 and --ll",
            ));
        }
        if let Some(more) = &more.sampling {
            let sum = run.sampling.get_or_insert_with(|| Sampling { source: more.source, ..Sampling::default() });
            if sum.source != more.source {
                return Err(Error::other(
                    "it sampled another kind of event than those before it",
                    "merge recordings of one kind",
                ));
            }
            fold::add_sampling(sum, more);
        }
        self.merged = total([self.merged, profile.merged.max(1)]);
        run.duration_ns = run.duration_ns.max(more.duration_ns);
        run.complete &= more.complete;
        let mut warnings = more.warnings.clone();
        if profile.processes.iter().any(leaks::missed_its_scan) {
            run.complete = false;
            warnings.push("some processes ended with live blocks and no leak scan".into());
        }
        for warning in warnings {
            if run.warnings.len() < MAX_WARNINGS && !run.warnings.contains(&warning) {
                run.warnings.push(warning);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Profile {
        if let Some(first) = self.processes.first_mut() {
            *first = Process { identity: std::mem::take(&mut first.identity), ..self.sum };
        }
        Profile {
            run: self.run.unwrap_or_default(),
            merged: self.merged,
            processes: self.processes,
            ..self.tables.into_profile()
        }
    }
}
