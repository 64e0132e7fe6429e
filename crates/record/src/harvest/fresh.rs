//! The code that a running process has reached so far.

use super::Reader;
use crate::watcher::Watcher;
use memops_wire::Tables;

/// Tells the sink of the sites from number `next` on, and returns the number after the last.
pub fn announce_sites(watcher: &Watcher, mut next: u32) -> u32 {
    let reader = Reader { segment: &watcher.segment, layout: Tables::laid_out(watcher.segment_bytes) };
    let mut by_module = vec![Vec::new(); watcher.modules.len()];
    while let Some(site) = reader.record(|tables| &tables.sites, next) {
        next += 1;
        if let Some(addresses) = by_module.get_mut((site.module as usize).wrapping_sub(1)) {
            addresses.push(site.pc);
        }
    }
    for (loaded, mut addresses) in watcher.modules.iter().zip(by_module).filter(|module| !module.1.is_empty()) {
        addresses.iter_mut().for_each(|address| *address = address.wrapping_sub(loaded.bias));
        watcher.session.sink.translated(&loaded.binary.module, addresses);
    }
    next
}
