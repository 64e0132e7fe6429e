//! The allocator's probes, and the ledger of resident memory.

use crate::watcher::Watcher;
use memops_wire::Hook;
use object::LittleEndian;
use object::read::elf::ElfFile64;

/// What a file says of its allocator.
pub struct Probes {}

impl Probes {
    pub fn read(_: &ElfFile64<LittleEndian>) -> Self {
        Self {}
    }

    pub fn hooks(&self) -> Vec<Hook> {
        Vec::new()
    }
}

/// What a watcher knows of its process's allocator.
#[derive(Default)]
pub struct State {}

pub fn on_probe(_: &mut Watcher, _tid: u32, _arguments: [u64; 2]) -> u64 {
    0
}

/// Accounts for resident memory, at the exit and for a snapshot.
pub fn take_ledger(_: &mut Watcher, _tid: u32) {}
