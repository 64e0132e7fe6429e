//! The allocator's probes, and the ledger of resident memory.

mod glibc;
mod ledger;
mod pages;
mod probes;
mod walk;
mod x86;

use crate::inject::PAYLOAD;
use crate::procfs::Mapping;
use crate::stopped::{Memory, Stopped};
use crate::watcher::Watcher;
pub use ledger::Accounts;
use memops_profile::malloc::Allocator;
use memops_wire::malloc::{HAS_PROBES, IS_GLIBC};
pub use probes::Probes;
use std::fs::File;
use zerocopy::IntoBytes;

/// Another allocator stands in for the C library's.
pub fn allocator(watcher: &Watcher) -> Allocator {
    watcher.modules.iter().map(|module| module.binary.elf.probes.allocator).max().unwrap_or_default()
}

pub fn probes(watcher: &Watcher) -> Option<&Probes> {
    watcher.modules.iter().map(|module| &module.binary.elf.probes).find(|probes| !probes.is_empty())
}

/// Describes the allocator to the agent, and the probe at an address.
pub fn on_probe(watcher: &Watcher, address: u64) -> u64 {
    let probe = watcher.modules.iter().find_map(|module| module.binary.elf.probes.at(address, module.bias));
    watcher.segment.write(PAYLOAD, probe.unwrap_or_default().as_bytes());
    HAS_PROBES * u64::from(probes(watcher).is_some()) + IS_GLIBC * u64::from(allocator(watcher) == Allocator::Glibc)
}

/// Accounts for the resident bytes of these mappings, at the exit and for a snapshot.
pub fn take_ledger(watcher: &Watcher, stopped: &Stopped, mappings: Vec<(Mapping, u64)>) -> Accounts {
    let pages = pages::Pages::new(mappings, File::open(format!("/proc/{}/pagemap", stopped.tid)).ok());
    let has_blocks = stopped.blocks.len() > 0 || watcher.modules.iter().any(|module| module.binary.elf.has_allocator());
    let is_glibc = has_blocks && allocator(watcher) == Allocator::Glibc;
    let read = |address, bytes: &mut [u8]| stopped.memory.read(address, bytes) == bytes.len();
    ledger::take(pages, has_blocks.then_some(&stopped.blocks), is_glibc, &read)
}
