//! What only the sampler sees.

use crate::{CallId, FileAddr, ModuleId};
use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub struct Sampled {
    pub samples: u64,
    /// Each stack with its number of samples.
    pub stacks: Vec<(CallId, u64)>,
    /// Names for code that naming finds none for: from the kernel's list, a JIT's map, a symbol or an unwind entry.
    pub functions: HashMap<FileAddr, String>,
    /// Modules whose file is lost, is no longer the one that ran, or is for another architecture.
    pub missing: Vec<ModuleId>,
}
