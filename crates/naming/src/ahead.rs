//! Analysis that is done while the program still runs, on a core that it may leave idle.

use crate::Namer;
use crate::modules::ModuleNames;
use memops_observed::Module;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

/// The queue of one background thread. Whatever that has not reached is done when it is needed.
#[derive(Default)]
pub(crate) struct Ahead(OnceLock<Sender<(Arc<ModuleNames>, Vec<u64>)>>);

impl Namer {
    /// Starts to analyse the functions around these instructions, and returns at once.
    pub fn anticipate(&self, module: &Module, addresses: Vec<u64>) {
        let queue = self.ahead.0.get_or_init(|| {
            let (queue, work) = mpsc::channel::<(Arc<ModuleNames>, Vec<u64>)>();
            let analyse = move || {
                for (names, addresses) in work {
                    names.debug().inspect(|debug| debug.prefetch_code(&addresses));
                }
            };
            _ = std::thread::Builder::new().name("data flow".into()).spawn(analyse);
            queue
        });
        _ = queue.send((self.modules.open(module).0, addresses));
    }
}
