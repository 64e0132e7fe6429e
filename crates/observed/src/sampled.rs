//! What only the sampler sees.

use crate::{CallId, FileAddr, ModuleId};
use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub struct Sampled {
    pub samples: u64,
    /// Each stack with its number of samples.
    pub stacks: Vec<(CallId, u64)>,
    /// Names for code that has no ELF symbol: from the kernel's list, a JIT's map, or the start of an unwind entry.
    pub functions: HashMap<FileAddr, String>,
    /// Modules whose file is lost, or is no longer the one that ran. Their addresses are offsets in that file.
    pub missing: Vec<ModuleId>,
}
