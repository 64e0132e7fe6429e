//! Work that is done while the program still runs, on a core that it may leave idle.

use crate::Namer;
use crate::frames::Code;
use crate::modules::ModuleNames;
use crate::statics::Data;
use crate::tables::Tables;
use crate::testimony::is_call;
use memops_observed::{Module, Operand, Reached};
use memops_profile::Mode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// How often memory is given back: the pages of debug files, of which few are read twice, and what analyses left.
const RELEASE_INTERVAL: Duration = Duration::from_millis(250);

type Batch = (Arc<ModuleNames>, Reached);

/// The queue of one background thread. Whatever that has not reached is done when it is needed.
#[derive(Default)]
pub(crate) struct Ahead(OnceLock<Sender<Batch>>);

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
        let queue = self.ahead.0.get_or_init(|| {
            let (queue, work) = mpsc::channel();
            // Only a recording of accesses shows the line of each instruction.
            let tables = (self.mode == Mode::Exact).then(|| self.tables.clone());
            _ = std::thread::Builder::new().name("data flow".into()).spawn(move || serve(&work, tables.as_deref()));
            queue
        });
        _ = queue.send((self.modules.open(module).0, reached));
    }
}

fn serve(work: &Receiver<Batch>, tables: Option<&Mutex<Tables>>) {
    let mut released = Instant::now();
    while let Ok(first) = work.recv() {
        for (names, reached) in by_module([first].into_iter().chain(work.try_iter())) {
            analyse_code(&names, reached.code, tables);
            read_variables(&names, reached.data);
        }
        if released.elapsed() > RELEASE_INTERVAL {
            memops_sys::lasting::release_pages();
            memops_sys::heap::trim();
            released = Instant::now();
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
                all.data.extend(reached.data);
            }
            None => joined.push((names, reached)),
        }
    }
    joined
}

fn analyse_code(names: &ModuleNames, mut sites: Vec<(u64, Operand)>, tables: Option<&Mutex<Tables>>) {
    let Some(debug) = names.debug().filter(|debug| debug.has_debug_info()) else { return };
    sites.sort_unstable_by_key(|&(address, _)| address);
    for (address, operand) in sites {
        if operand == Operand::Memory && debug.was_passed_over(address) {
            continue;
        }
        names.testimony(address, operand);
        if let Some(tables) = tables {
            names.instruction(Code { address, is_return: is_call(operand), sampled_name: None }, tables);
        }
    }
}

fn read_variables(names: &ModuleNames, mut addresses: Vec<u64>) {
    addresses.sort_unstable();
    let mut known_end = 0;
    for address in addresses {
        if address >= known_end {
            known_end = match names.data_at(address) {
                Data::Variable(global) => global.bytes.end,
                _ => address.saturating_add(1),
            };
        }
    }
}
