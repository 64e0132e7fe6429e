//! Analysis that is done while the program still runs, on a core that it may leave idle.

use crate::Namer;
use crate::frames::Code;
use crate::modules::ModuleNames;
use crate::tables::Tables;
use memops_observed::{Module, Operand};
use memops_profile::Mode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock};

type Batch = (Arc<ModuleNames>, Vec<u64>);

/// The queue of one background thread. Whatever that has not reached is done when it is needed.
#[derive(Default)]
pub(crate) struct Ahead(OnceLock<Sender<Batch>>);

impl Namer {
    /// Starts to analyse the functions around these instructions, and returns at once.
    pub fn anticipate(&self, module: &Module, addresses: Vec<u64>) {
        let queue = self.ahead.0.get_or_init(|| {
            let (queue, work) = mpsc::channel();
            // Only a recording of accesses shows the line of each instruction.
            let tables = (self.mode == Mode::Exact).then(|| self.tables.clone());
            _ = std::thread::Builder::new().name("data flow".into()).spawn(move || analyse(work, tables.as_deref()));
            queue
        });
        _ = queue.send((self.modules.open(module).0, addresses));
    }
}

fn analyse(work: Receiver<Batch>, tables: Option<&Mutex<Tables>>) {
    for (names, addresses) in work {
        for address in names.debug().map(|debug| debug.prefetch_code(addresses)).unwrap_or_default() {
            names.testimony(address, Operand::Memory);
            tables.inspect(|tables| {
                _ = names.instruction(Code { address, is_return: false, sampled_name: None }, tables)
            });
        }
    }
}
