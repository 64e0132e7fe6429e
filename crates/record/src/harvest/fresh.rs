//! The code that a running process has reached so far.

use super::Reader;
use crate::watcher::Watcher;
use std::time::Duration;

/// What the sink has not heard of by the end of the process delays the recording.
const SHORTEST_PAUSE: Duration = Duration::from_millis(8);

pub struct Fresh {
    next_site: u32,
    /// How long the next look can wait. It grows while the process reaches no new code.
    pub pause: Duration,
}

impl Fresh {
    pub fn new() -> Self {
        Self { next_site: 0, pause: SHORTEST_PAUSE }
    }

    /// Tells the sink of the sites that are new since the last time.
    pub fn announce(&mut self, watcher: &Watcher) {
        self.pause = self.pause.saturating_mul(2);
        let mut by_module = vec![Vec::new(); watcher.modules.len()];
        for site in Reader::of(watcher).records_from(|tables| &tables.sites, self.next_site) {
            (self.next_site, self.pause) = (self.next_site + 1, SHORTEST_PAUSE);
            let index = (site.module as usize).wrapping_sub(1);
            if let Some(loaded) = watcher.modules.get(index) {
                by_module[index].push(site.pc.wrapping_sub(loaded.bias));
            }
        }
        for (loaded, addresses) in watcher.modules.iter().zip(by_module).filter(|module| !module.1.is_empty()) {
            watcher.session.sink.translated(&loaded.binary.module, addresses);
        }
    }
}
