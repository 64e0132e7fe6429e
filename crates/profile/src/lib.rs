//! The memops recording: its model and its file.
//!
//! A recording holds names, never references to binaries, so it reads the same after a rebuild or on another
//! machine. Tables that processes have in common (types, frames, stacks) stand once, in [`Profile`].
//!
//! A new field needs `#[serde(default)]` and nothing else: the file stores fields by name, and the reader checks
//! every [`TypeId`], [`FrameId`] and [`StackId`] wherever it stands.

mod access;
pub mod advice;
pub mod file;
mod heap;
pub mod locks;
pub mod malloc;
mod places;
mod pool;
mod sampling;
pub mod sharing;
mod stacks;
mod types;

pub use access::*;
pub use file::Output;
pub use heap::*;
pub use pool::Pool;
pub use sampling::*;
pub use stacks::*;
pub use types::*;

use serde::{Deserialize, Serialize};

/// Declares an index into one table.
#[macro_export]
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub run: Run,
    pub types: Vec<Type>,
    #[serde(with = "file::frames")]
    pub frames: Vec<Frame>,
    pub stacks: Vec<StackNode>,
    /// How many recordings `memops merge` added up, or 0. The first process then has the sum of them all.
    #[serde(default)]
    pub merged: u64,
    /// The file has a chunk for each, so that damage to one does not lose the others.
    #[serde(skip)]
    pub processes: Vec<Process>,
}

/// How the recording was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub mode: Mode,
    pub command: Vec<String>,
    /// `None` when no cache was modelled.
    pub cache: Option<CacheGeometry>,
    pub duration_ns: u64,
    /// False when part of the run went unobserved.
    pub complete: bool,
    /// Each names a cause, and on a second line the way out.
    pub warnings: Vec<String>,
    /// `None` unless the mode is `Sample`.
    #[serde(default)]
    pub sampling: Option<Sampling>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Exact,
    Light,
    Sample,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Mode::Exact => "exact",
            Mode::Light => "light",
            Mode::Sample => "sample",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheGeometry {
    pub l1: CacheLevel,
    pub ll: CacheLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheLevel {
    pub bytes: u64,
    pub ways: u32,
}

/// One program in one process: an `exec` ends it and starts another with the same pid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub identity: Identity,
    /// Those of one subject mostly lie together.
    #[serde(with = "file::accesses")]
    pub accesses: Vec<Access>,
    /// Accesses that reached a stack through a pointer. Those addressed from the stack pointer are not seen at all.
    pub stack_accesses: u64,
    #[serde(default)]
    pub agreement: Agreement,
    /// How many objects of each type were allocated or defined, where that is known.
    pub objects: Vec<(TypeId, u64)>,
    /// `None` when no allocator was found, or the mode tracks none.
    pub heap: Option<Heap>,
    /// `None` when no scan could run.
    pub leaks: Option<Leaks>,
    /// Each of these four is `None` unless the mode records it.
    #[serde(default)]
    pub locks: Option<locks::Locks>,
    #[serde(default)]
    pub malloc: Option<malloc::Malloc>,
    #[serde(default)]
    pub sharing: Option<sharing::Sharing>,
    #[serde(default)]
    pub advice: Option<advice::Advice>,
    /// Problems of the program itself, such as a double free.
    pub incidents: Vec<Incident>,
    /// All of its samples, on memory or not.
    #[serde(default)]
    pub samples: u64,
    /// Empty unless the mode is `Sample`.
    #[serde(default)]
    pub cpu: Vec<StackSamples>,
}

impl Process {
    /// Its accesses in runs of one subject. A subject may have several.
    pub fn runs(&self) -> impl Iterator<Item = &[Access]> {
        self.accesses.chunk_by(|a, b| a.subject == b.subject)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    pub command: Vec<String>,
    /// The exit status. With `signal` also `None`, the program called `exec` or its end was not seen.
    pub status: Option<i32>,
    pub signal: Option<i32>,
    /// From the start of the recording.
    pub start_ns: u64,
    pub end_ns: u64,
    /// Its counts are added up with those of other short programs: see [`Pool`].
    #[serde(default)]
    pub pooled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub text: String,
    pub stack: Option<StackId>,
    pub count: u64,
}
