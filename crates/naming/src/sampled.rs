//! The stacks of a sampled process, and the names that only the sampler knows.

use crate::lock;
use crate::process::ProcessNames;
use memops_debuginfo::demangle;
use memops_observed::FileAddr;
use memops_profile::{Frame, FrameId, StackSamples};
use std::collections::BTreeMap;
use std::sync::Arc;

impl ProcessNames<'_> {
    pub fn cpu(&self) -> Vec<StackSamples> {
        let mut stacks = BTreeMap::new();
        for &(call, samples) in &self.observation.sampled.stacks {
            *stacks.entry(self.stack(Some(call))).or_default() += samples;
        }
        stacks.into_iter().map(|(stack, samples)| StackSamples { stack, samples }).collect()
    }

    /// Gives the sampler's name to a frame that has none.
    pub fn with_sampled_name(&self, code: FileAddr, frames: Arc<[FrameId]>) -> Arc<[FrameId]> {
        let (Some(name), [id]) = (self.observation.sampled.functions.get(&code), &*frames) else { return frames };
        // Any other name is no symbol, and its dots are no suffixes.
        let name = if name.starts_with("_Z") || name.starts_with("_R") { demangle(name) } else { name.clone() };
        let mut tables = lock(&self.namer.tables);
        match tables.profile.frames[id.index()].clone() {
            frame @ Frame { function: None, .. } => Arc::new([tables.frame(Frame { function: Some(name), ..frame })]),
            _ => frames,
        }
    }
}
