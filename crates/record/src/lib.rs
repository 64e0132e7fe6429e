//! Starts and follows processes under the memops agent.
//!
//! The main thread relays signals and reaps children. Each process has a watcher thread, which puts the agent into it
//! at `exec`, answers the agent's requests, counts the accesses that it relays, and turns its shared memory into an
//! [`Observation`] when it ends.

mod clock;
mod command;
mod elf;
mod error;
mod follow;
mod harvest;
mod hooks;
mod image;
mod inject;
mod launch;
mod leaks;
mod malloc;
mod modules;
pub mod native;
mod procfs;
mod relay;
mod session;
mod shared_files;
pub mod snapshot;
mod stopped;
mod timeline;
mod watcher;
mod x86;

pub use error::Error;
pub use launch::record;

use memops_observed::{Module, Observation, Reached};
use memops_profile::{CacheGeometry, Identity, Profile};
use std::ffi::OsString;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub command: Vec<OsString>,
    /// `exact` mode, as opposed to `light`.
    pub count_accesses: bool,
    pub cache: Option<CacheGeometry>,
    /// How many accesses each of two threads must make to a line for it to be shared, and the size of such a line,
    /// which is a power of two.
    pub sharing_threshold: u32,
    pub sharing_line_bytes: u32,
    /// Count from the start as a long run does, so that short tests reach that code.
    pub without_log: bool,
    /// Go on until every descendant has ended.
    pub wait_all: bool,
    pub allocators: Vec<Allocator>,
}

/// A program's own pair of functions, which take the arguments of `malloc` and of `free`.
#[derive(Clone, Debug)]
pub struct Allocator {
    pub allocate: String,
    pub free: String,
}

/// Where the recorder's findings go, from any of its threads.
pub trait Sink: Send + Sync {
    /// Some process has loaded this module.
    fn loaded(&self, module: &Module);
    /// A running process has come to more of a module.
    fn reached(&self, module: &Module, reached: Reached);
    fn observed(&self, observation: Observation);
    /// The command has ended, and only work on the recording is left.
    fn command_ended(&self);
    /// A recording of processes that still run, and if asked of those that were observed before.
    fn snapshot(&self, running: &[Observation], with_ended: bool, so_far: &Outcome) -> Profile;
}

pub struct Outcome {
    /// As a shell reports it.
    pub status: u8,
    pub duration_ns: u64,
    pub complete: bool,
    pub warnings: Vec<String>,
    /// Processes that a signal killed, which is often learnt only after they were observed.
    killed: Vec<(u32, i32)>,
}

impl Outcome {
    /// Adds the signal to the last program of each process that was killed. They come in the order of their start.
    pub fn add_signals<'a>(&self, identities: impl DoubleEndedIterator<Item = &'a mut Identity>) {
        let mut killed: rustc_hash::FxHashMap<u32, i32> = self.killed.iter().copied().collect();
        for identity in identities.rev().filter(|identity| identity.status.is_none()) {
            identity.signal = killed.remove(&identity.pid).or(identity.signal);
        }
    }
}
