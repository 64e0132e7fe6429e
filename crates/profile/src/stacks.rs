//! Code locations and call stacks.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

crate::id! {
    /// An index into `Profile::frames`.
    FrameId
}
crate::id! {
    /// An index into `Profile::stacks`: the innermost frame of a stack.
    StackId
}

/// One function's part in an address. An inlined call gives several frames at one address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Frame {
    /// Demangled and qualified.
    pub function: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub module: Option<Arc<str>>,
    /// The address in the module's file, or in the process where there is no module.
    pub address: u64,
}

impl Frame {
    pub fn is_assembly(&self) -> bool {
        self.file.as_ref().is_some_and(|file| [".S", ".s", ".asm"].iter().any(|ending| file.ends_with(ending)))
    }
}

/// Stacks form a tree, in which a caller always has a lower index than its callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct StackNode {
    pub frame: FrameId,
    pub caller: Option<StackId>,
}

/// As a pair, since there are many.
impl Serialize for StackNode {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.frame, self.caller).serialize(serializer)
    }
}

impl crate::Profile {
    /// The frames of a stack, innermost first.
    pub fn frames_of(&self, stack: Option<StackId>) -> impl Iterator<Item = &Frame> {
        std::iter::successors(stack, |id| self.stacks[id.index()].caller)
            .map(|id| &self.frames[self.stacks[id.index()].frame.index()])
    }
}
