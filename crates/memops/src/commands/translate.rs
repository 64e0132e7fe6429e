//! `memops record` in `exact` and `light` mode: the recorder feeds the namer.

use super::Failure;
use super::record::Args;
use crate::progress::Progress;
use anyhow::Result;
use memops_naming::Namer;
use memops_observed::{Module, Observation};
use memops_profile::{Mode, Profile, Run};
use memops_record::{Options, Sink};
use std::sync::{Arc, OnceLock};

struct Naming {
    namer: Namer,
    progress: OnceLock<Progress>,
}

impl Sink for Naming {
    fn loaded(&self, module: &Module) {
        self.namer.prefetch(module);
    }

    fn translated(&self, module: &Module, addresses: Vec<u64>) {
        self.namer.anticipate(module, addresses);
    }

    fn observed(&self, observation: Observation) {
        self.namer.add(observation);
    }

    fn command_ended(&self) {
        self.progress.get_or_init(|| Progress::start("naming what was recorded"));
    }
}

/// Runs the program, and gives its recording and its status.
pub fn observe(args: &Args) -> Result<(Profile, u8)> {
    let namer = Namer::new(args.mode, memops_naming::Options { debug_dirs: args.debug_dir.clone() });
    let naming = Arc::new(Naming { namer, progress: OnceLock::new() });
    let options = Options {
        command: args.command.clone(),
        count_accesses: args.mode == Mode::Exact,
        cache: args.cache(),
        sharing_threshold: args.sharing_threshold.unwrap_or(1000),
        sharing_line_bytes: args.sharing_line.unwrap_or(64),
        wait_all: args.wait_all,
        allocators: args.allocator.clone(),
    };
    let outcome = memops_record::record(options, naming.clone())
        .map_err(|error| Failure { status: error.status(), message: error.to_string() })?;
    let mut profile = naming.namer.finish(Run {
        mode: args.mode,
        command: args.command.iter().map(|word| word.to_string_lossy().into()).collect(),
        cache: args.cache(),
        duration_ns: outcome.duration_ns,
        complete: outcome.complete,
        warnings: outcome.warnings.clone(),
        ..Run::default()
    });
    outcome.add_signals(profile.processes.iter_mut().map(|process| &mut process.identity));
    Ok((profile, outcome.status))
}
