//! What memops saw of a process, in addresses.
//!
//! The translator and the sampler both produce an [`Observation`], and `memops-naming` turns it into names.

pub mod advice;
pub mod locks;
pub mod malloc;
mod sampled;
pub mod sharing;
mod tallies;

pub use sampled::Sampled;
pub use tallies::{Offsets, Point, Tally};

use memops_profile::{BlockStats, BlockUsage, Identity, Reachability, Timeline, id};
use std::path::PathBuf;

id! {
    /// An index into `Observation::modules`.
    ModuleId
}
id! {
    /// An index into `Observation::calls`: the innermost call of a stack.
    CallId
}
id! {
    /// An index into `Observation::sites`.
    SiteId
}
id! {
    /// An index into `Observation::classes`.
    ClassId
}

/// One program in one process, from `exec` or `fork` to its end.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub identity: Identity,
    pub modules: Vec<Module>,
    pub calls: Vec<Call>,
    pub sites: Vec<Site>,
    pub classes: Vec<Class>,
    /// In `light` mode these are only each instruction's first few accesses: evidence for types, not counts.
    pub tallies: Vec<Tally>,
    /// More tallies, in their short form.
    pub points: Vec<Point>,
    /// `None` when no allocator was found.
    pub heap: Option<HeapEvents>,
    pub leaks: Option<Vec<LeakGroup>>,
    pub locks: Option<locks::Locks>,
    pub malloc: Option<malloc::Malloc>,
    pub sharing: Option<sharing::Sharing>,
    pub advice: Option<advice::Advice>,
    pub incidents: Vec<Incident>,
    pub sampled: Sampled,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: PathBuf,
    /// Empty when the file has none.
    pub build_id: Vec<u8>,
    /// The file as it was opened when the program loaded it, which outlives a rebuild or a deletion of `path`.
    pub contents: Option<PathBuf>,
}

/// Addresses of a module's file that a running process has come to.
#[derive(Clone, Debug, Default)]
pub struct Reached {
    /// Places in the code that access memory.
    pub code: Vec<(u64, Operand)>,
    /// The addresses in stacks, each with whether a call returns to it.
    pub calls: Vec<(u64, bool)>,
    /// Some of the static data that it accessed.
    pub data: Vec<u64>,
}

/// An address as the module's ELF file gives it, or as the process does when there is no module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileAddr {
    pub module: Option<ModuleId>,
    pub address: u64,
}

/// A node in the tree of stacks. A caller has a lower index than its callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// A return address, unless `interrupted`.
    pub address: FileAddr,
    /// The address is that of an instruction which a signal or a sample interrupted.
    pub interrupted: bool,
    pub caller: Option<CallId>,
}

/// A place in the code that accesses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub code: FileAddr,
    pub operand: Operand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The memory operand of the instruction at `code`. A masked or gathered access is tallied in pieces.
    Memory,
    /// What the string instruction at `code` reaches through its source register.
    StringSource,
    /// What it reaches through its destination register.
    StringDestination,
    /// The buffer in this argument, counted from 0, of a `mem*` or `str*` call. `code` is the return address.
    CallArgument(u8),
    /// A buffer of a system call. `code` is the return address of the function that made it.
    SystemCall,
}

/// A set of objects that share their counters.
#[derive(Clone, Debug, PartialEq)]
pub enum Class {
    /// Heap blocks of one stack. Offsets count from the start of the block. A stack has a class for each of its first
    /// few sizes, where `stats.min_size == stats.max_size`, and classes of mixed sizes for the rest.
    Heap { stack: Option<CallId>, stats: BlockStats, usage: Option<BlockUsage> },
    /// Part of a module's data. Offsets count from `start`.
    Static { start: FileAddr },
    /// The stack of any thread. Offsets mean nothing.
    Stack,
    /// Everything else: mappings, pools, thread-local storage, freed blocks. Offsets are addresses.
    Mapped,
    /// The counters were full, so the object is not known. Offsets mean nothing.
    Overflow,
}

#[derive(Clone, Debug, Default)]
pub struct HeapEvents {
    pub peak_ns: u64,
    pub timeline: Timeline,
    pub copies: Vec<CallTotal>,
    pub ad_hoc: Vec<CallTotal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallTotal {
    pub stack: Option<CallId>,
    pub events: u64,
    pub total: u64,
}

/// A byte of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub class: ClassId,
    pub offset: u64,
}

/// The live blocks of one class that the leak scan found in one state.
#[derive(Clone, Debug, PartialEq)]
pub struct LeakGroup {
    pub class: ClassId,
    pub state: Reachability,
    pub blocks: u64,
    pub bytes: u64,
    /// For the largest reachable groups, where each pointer on the way to one block is stored, root first.
    pub held_by: Vec<Spot>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    pub text: String,
    pub stack: Option<CallId>,
    pub count: u64,
}
