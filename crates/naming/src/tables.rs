//! The tables that the processes of a profile have in common.

use memops_profile::{Frame, FrameId, Profile, StackId, StackNode};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Tables {
    frames: Vec<Frame>,
    frame_ids: FxHashMap<Frame, FrameId>,
    stacks: Vec<StackNode>,
    stack_ids: FxHashMap<StackNode, StackId>,
}

impl Tables {
    pub fn frame(&mut self, frame: Frame) -> FrameId {
        *self.frame_ids.entry(frame).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            FrameId(self.frames.len() as u32 - 1)
        })
    }

    pub fn stack(&mut self, frame: FrameId, caller: Option<StackId>) -> StackId {
        let node = StackNode { frame, caller };
        *self.stack_ids.entry(node).or_insert_with(|| {
            self.stacks.push(node);
            StackId(self.stacks.len() as u32 - 1)
        })
    }

    pub fn into_profile(self) -> Profile {
        Profile { frames: self.frames, stacks: self.stacks, ..Profile::default() }
    }
}
