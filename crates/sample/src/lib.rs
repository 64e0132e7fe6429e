//! Sampling: perf events of live processes, and perf.data files, turned into observations.
//!
//! Both are streams of the kernel's perf records, and one converter reads them. It follows each process's mappings,
//! unwinds the copied stacks, moves an imprecise sample back to the instruction that stalled, and recovers that
//! instruction's address from the registers. It reads ELF segments and unwind tables, but no types: naming is the same
//! as for the translator. Nothing is loaded into the program, and it is never stopped.

mod binary;
mod convert;
mod error;
mod frames;
mod images;
mod kernel;
mod live;
mod perf;
mod perfdata;
mod procfs;
mod symbols;
mod x86;

pub use error::Error;
pub use live::{Events, Limit, Options, Sampler};
pub use perfdata::{ImportOptions, import};
pub use procfs::process_of;

use memops_observed::Observation;
use memops_profile::Run;
use std::fs::File;

/// What sampling saw of a run.
pub struct Capture {
    pub run: Run,
    pub observations: Vec<Observation>,
    /// The modules' `contents` name these open files, so they must stay open until naming is done.
    pub files: Vec<File>,
}

impl Capture {
    /// Notes how a process ended, which only its parent learns.
    pub fn ended(&mut self, pid: u32, status: Option<i32>, signal: Option<i32>) {
        if let Some(last) = self.observations.iter_mut().rfind(|process| process.identity.pid == pid) {
            (last.identity.status, last.identity.signal) = (status, signal);
        }
    }
}
