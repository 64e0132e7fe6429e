//! `memops record` in `exact` and `light` mode: the recorder feeds the namer.

use super::Failure;
use super::record::Args;
use crate::progress::Progress;
use anyhow::Result;
use memops_naming::Namer;
use memops_observed::{Module, Observation, Reached};
use memops_profile::{Mode, Profile, Run};
use memops_record::{Options, Outcome, Sink};
use std::sync::{Arc, Mutex};

struct Naming {
    namer: Namer,
    /// What is known of the run before it starts.
    run: Run,
    progress: Mutex<Option<Progress>>,
}

impl Naming {
    fn show(&self, progress: Option<Progress>) {
        if let Ok(mut shown) = self.progress.lock() {
            *shown = progress;
        }
    }

    fn profile(&self, outcome: &Outcome, name: impl FnOnce(Run) -> Profile) -> Profile {
        let (duration_ns, complete, warnings) = (outcome.duration_ns, outcome.complete, outcome.warnings.clone());
        let mut profile = name(Run { duration_ns, complete, warnings, ..self.run.clone() });
        outcome.add_signals(profile.processes.iter_mut().map(|process| &mut process.identity));
        profile
    }
}

impl Sink for Naming {
    fn loaded(&self, module: &Module) {
        self.namer.prefetch(module);
    }

    fn reached(&self, module: &Module, reached: Reached) {
        self.namer.anticipate(module, reached);
    }

    fn observed(&self, observation: Observation) {
        self.namer.add(observation);
    }

    fn command_ended(&self) {
        self.show(Some(Progress::start("naming what was recorded")));
    }

    fn snapshot(&self, running: &[Observation], with_ended: bool, so_far: &Outcome) -> Profile {
        self.profile(so_far, |run| self.namer.snapshot(run, running, with_ended))
    }
}

/// Runs the program, and gives its recording and its status.
pub fn observe(args: &Args) -> Result<(Profile, u8)> {
    let namer = Namer::new(args.mode, memops_naming::Options { debug_dirs: args.debug_dir.clone() });
    let command = args.command.iter().map(|word| word.to_string_lossy().into()).collect();
    let run = Run { mode: args.mode, command, cache: args.cache(), ..Run::default() };
    let naming = Arc::new(Naming { namer, run, progress: Mutex::default() });
    let options = Options {
        command: args.command.clone(),
        count_accesses: args.mode == Mode::Exact,
        cache: args.cache(),
        without_log: args.no_log,
        sharing_threshold: args.sharing_threshold.unwrap_or(1000),
        sharing_line_bytes: args.sharing_line.unwrap_or(64),
        wait_all: args.wait_all,
        allocators: args.allocator.clone(),
    };
    let outcome = memops_record::record(options, naming.clone())
        .map_err(|error| Failure { status: error.status(), message: error.to_string() })?;
    let profile = naming.profile(&outcome, |run| naming.namer.finish(run));
    naming.show(None);
    Ok((profile, outcome.status))
}
