//! Work that is done while the program still runs, on a core that it may leave idle.

use crate::frames::Code;
use crate::modules::ModuleNames;
use crate::tables::Tables;
use crate::testimony::is_call;
use crate::{Namer, lock};
use memops_debuginfo as debuginfo;
use memops_observed::{Module, Operand, Reached};
use memops_profile::Mode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// How often memory is given back: the pages of debug files, of which few are read twice, and what analyses left.
const RELEASE_INTERVAL: Duration = Duration::from_millis(250);
/// The program comes first. Any nicer, and a busy machine would hold up those who wait for what the thread has begun.
const NICENESS: i32 = 5;

type Batch = (Arc<ModuleNames>, Reached);

/// The queue of one background thread. Whatever that has not reached is done when it is needed.
#[derive(Default)]
pub(crate) struct Ahead {
    queue: OnceLock<Sender<Batch>>,
    gate: Arc<Gate>,
}

/// Holds the thread back while anything is being waited for, which has a better use for its core.
#[derive(Default)]
struct Gate {
    pauses: Mutex<usize>,
    resumed: Condvar,
}

pub(crate) struct Pause<'a>(&'a Gate);

impl Ahead {
    pub fn pause(&self) -> Pause<'_> {
        *lock(&self.gate.pauses) += 1;
        Pause(&self.gate)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        *lock(&self.0.pauses) -= 1;
        self.0.resumed.notify_one();
    }
}

impl Namer {
    /// Starts to read a module's debug info in the background, and returns at once.
    pub fn prefetch(&self, module: &Module) {
        if let (names, true) = self.modules.open(module) {
            // With no thread to be had, the work waits until the module is needed.
            let read = move || names.debug().inspect(|debug| debug.prefetch()).map(drop);
            _ = std::thread::Builder::new().name("debug info".into()).spawn(read);
        }
    }

    /// Starts to analyse the functions and the variables around these addresses, and returns at once.
    pub fn anticipate(&self, module: &Module, reached: Reached) {
        let queue = self.ahead.queue.get_or_init(|| {
            let (queue, work) = mpsc::channel();
            let worker = Worker { mode: self.mode, tables: self.tables.clone(), gate: self.ahead.gate.clone() };
            _ = std::thread::Builder::new().name("data flow".into()).spawn(move || worker.serve(&work));
            queue
        });
        _ = queue.send((self.modules.open(module).0, reached));
    }
}

struct Worker {
    mode: Mode,
    tables: Arc<Mutex<Tables>>,
    gate: Arc<Gate>,
}

impl Worker {
    fn serve(&self, work: &Receiver<Batch>) {
        memops_sys::process::lower_thread_priority(NICENESS);
        let mut released = Instant::now();
        while let Ok(first) = work.recv() {
            for (names, reached) in by_module([first].into_iter().chain(work.try_iter())) {
                self.read_calls(&names, reached.calls);
                if let Some(debug) = names.debug().filter(|debug| debug.has_debug_info()) {
                    self.analyse_code(&names, debug, reached.code);
                    self.read_variables(&names, reached.data);
                    names.read_aliases(debug);
                }
            }
            self.wait_for_turn();
            if released.elapsed() > RELEASE_INTERVAL {
                memops_sys::lasting::release_pages();
                memops_sys::heap::trim();
                released = Instant::now();
            }
        }
    }

    fn wait_for_turn(&self) {
        let open = self.gate.resumed.wait_while(lock(&self.gate.pauses), |pauses| *pauses > 0);
        drop(open.unwrap_or_else(PoisonError::into_inner));
    }

    fn read_calls(&self, names: &ModuleNames, calls: Vec<(u64, bool)>) {
        for (address, is_return) in calls {
            self.wait_for_turn();
            names.frames(Code { address, is_return, sampled_name: None }, &self.tables);
        }
    }

    fn analyse_code(&self, names: &ModuleNames, debug: &debuginfo::Module, mut sites: Vec<(u64, Operand)>) {
        sites.sort_unstable_by_key(|&(address, _)| address);
        let is_wanted = |&(address, operand): &_| operand != Operand::Memory || !debug.was_passed_over(address);
        for (address, operand) in sites.into_iter().filter(is_wanted) {
            self.wait_for_turn();
            names.testimony(address, operand);
            // Only a recording of accesses shows the line of each instruction.
            if self.mode == Mode::Exact {
                names.instruction(Code { address, is_return: is_call(operand), sampled_name: None }, &self.tables);
            }
        }
    }

    fn read_variables(&self, names: &ModuleNames, mut addresses: Vec<u64>) {
        addresses.sort_unstable();
        let mut known_end = 0;
        for address in addresses {
            if address >= known_end {
                self.wait_for_turn();
                known_end = names.data_at(address).bytes().end.max(address.saturating_add(1));
            }
        }
    }
}

/// Joins the batches that have piled up, so that each function is taken up once for all of them.
fn by_module(batches: impl Iterator<Item = Batch>) -> Vec<Batch> {
    let mut joined: Vec<Batch> = Vec::new();
    for (names, reached) in batches {
        match joined.iter_mut().find(|known| Arc::ptr_eq(&known.0, &names)) {
            Some((_, all)) => {
                all.code.extend(reached.code);
                all.calls.extend(reached.calls);
                all.data.extend(reached.data);
            }
            None => joined.push((names, reached)),
        }
    }
    joined
}
