//! Turns what memops observed into a recording of names.
//!
//! Two kinds of evidence are joined here. *Instruction evidence* comes from debug info and says which member an
//! instruction touches. *Object evidence* is what the typed instructions reveal about a block, or what debug info says
//! of a variable: it adds the enclosing type, and names whatever else touches the object. A conflict is unknown.

mod accesses;
mod advice;
mod ahead;
mod alike;
mod claim;
mod convert;
mod frames;
mod groups;
mod heap;
mod join;
mod lattice;
mod layout;
mod locks;
mod malloc;
mod mappings;
mod members;
mod modules;
mod object;
mod places;
mod process;
mod root;
mod sharing;
mod stacks;
mod statics;
mod survey;
mod tables;
mod testimony;
mod types;
mod warnings;

pub use layout::{LayoutError, Layouts, layout};

use memops_debuginfo::Finder;
use memops_observed::Observation;
use memops_profile::{Mode, Pool, Profile, Run};
use modules::Modules;
use process::ProcessNames;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tables::Tables;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Folders to search for separate debug files, before the system's.
    pub debug_dirs: Vec<PathBuf>,
}

/// Builds one profile from the observations of a run. All threads may share it.
pub struct Namer {
    mode: Mode,
    modules: Modules,
    ahead: ahead::Ahead,
    tables: Arc<Mutex<Tables>>,
    processes: Mutex<Pool>,
}

impl Namer {
    pub fn new(mode: Mode, options: Options) -> Self {
        let modules = Modules::new(Finder::from_env(options.debug_dirs));
        Self { mode, modules, ahead: Default::default(), tables: Arc::default(), processes: Mutex::default() }
    }

    /// Names one process. Work on modules and instructions is shared with the other processes of the run.
    pub fn add(&self, observation: Observation) {
        let _pause = self.ahead.pause();
        let process = ProcessNames::new(self, &observation).into_process();
        lock(&self.processes).add(process);
        rayon::spawn(|| drop(observation));
    }

    /// The profile, with its processes in the order of their start. The namer is of no more use.
    pub fn finish(&self, run: Run) -> Profile {
        std::mem::forget(self.ahead.pause());
        let processes = std::mem::take(&mut *lock(&self.processes));
        // The run is over, and freeing all that was read would only delay its end.
        let modules = self.modules.all().leak();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| modules.iter().filter_map(|module| module.debug()).for_each(|debug| debug.keep_answers()));
            self.profile(run, processes, |tables| std::mem::take(&mut tables.profile))
        })
    }

    /// A profile of processes that still run, and if asked of those that have ended. The namer goes on.
    pub fn snapshot(&self, run: Run, running: &[Observation], with_ended: bool) -> Profile {
        let mut processes = if with_ended { lock(&self.processes).clone() } else { Default::default() };
        running.iter().for_each(|observation| processes.add(ProcessNames::new(self, observation).into_process()));
        let mut profile = self.profile(run, processes, |tables| tables.profile.clone());
        // One that has ended since it was observed is there twice.
        profile.processes.dedup_by_key(|process| (process.identity.start_ns, process.identity.pid));
        profile
    }

    fn profile(&self, mut run: Run, pool: Pool, shared: fn(&mut Tables) -> Profile) -> Profile {
        run.warnings.extend(pool.warning());
        let processes = pool.finish();
        let modules = self.modules.all();
        modules.iter().for_each(|module| module.add_aliases(&self.tables));
        let mut profile = Profile { run, processes, ..shared(&mut lock(&self.tables)) };
        let warnings = warnings::warnings(&profile, &modules);
        profile.run.warnings.extend(self.modules.finder.warnings());
        profile.run.warnings.extend(warnings);
        profile
    }
}

/// The tables only grow, so they stay valid after a panic in another thread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
