//! The frames at an address of a module.

use crate::lock;
use crate::modules::ModuleNames;
use crate::tables::Tables;
use memops_debuginfo as debuginfo;
use memops_profile::{Frame, FrameId, StackId};
use std::sync::{Arc, Mutex};

/// An address of code.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub address: u64,
    /// It is the call before the address that is meant.
    pub is_return: bool,
    /// What the sampler knows the function by, which counts where nothing else names it.
    pub sampled_name: Option<&'a str>,
}

impl Code<'_> {
    /// The frame of code that is in no module.
    pub fn bare_frame(self) -> Frame {
        Frame { function: self.function().map(Arc::from), address: self.address, ..Frame::default() }
    }

    fn function(self) -> Option<String> {
        // Any other name is no symbol, and its dots are no suffixes.
        let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_R");
        self.sampled_name.map(|name| if is_mangled(name) { debuginfo::demangle(name) } else { name.to_owned() })
    }
}

impl ModuleNames {
    /// Innermost first. There is always one.
    pub fn frames(&self, code: Code, tables: &Mutex<Tables>) -> Arc<[FrameId]> {
        self.frames.get((code.address, code.is_return), || {
            let (found, mut tables) = (self.read_frames(code), lock(tables));
            found.iter().map(|frame| self.add_frame(frame, code, &mut tables)).collect()
        })
    }

    /// The same frames as a stack.
    ///
    /// Instructions that have no line share one stack for each function, which keeps a run of many processes small.
    pub fn instruction(&self, code: Code, tables: &Mutex<Tables>) -> Option<StackId> {
        self.instructions.get((code.address, code.is_return), || match &self.read_frames(code)[..] {
            [only @ debuginfo::Frame { line: None, function, .. }] => {
                self.functions.get(function.as_deref().map(str::to_owned), || {
                    let mut tables = lock(tables);
                    let frame = self.add_frame(only, code, &mut tables);
                    tables.stack(&[frame], None)
                })
            }
            found => {
                let mut tables = lock(tables);
                found.iter().rev().fold(None, |caller, frame| {
                    let frame = self.frame(frame, code, &mut tables);
                    Some(tables.own_stack(frame, caller))
                })
            }
        })
    }

    fn read_frames(&self, code: Code) -> Vec<debuginfo::Frame> {
        let asked = code.address.saturating_sub(code.is_return.into());
        let mut found = self.debug().map(|debug| debug.frames(asked)).unwrap_or_default();
        if found.is_empty() {
            found.push(debuginfo::Frame::default());
        }
        if let [debuginfo::Frame { function: function @ None, .. }] = &mut found[..] {
            *function = code.function().map(Into::into);
        }
        found
    }

    fn add_frame(&self, frame: &debuginfo::Frame, code: Code, tables: &mut Tables) -> FrameId {
        let frame = self.frame(frame, code, tables);
        tables.frame(frame)
    }

    fn frame(&self, frame: &debuginfo::Frame, code: Code, tables: &mut Tables) -> Frame {
        let [function, file] = [&frame.function, &frame.file].map(|text| Some(tables.text(text.as_deref()?)));
        Frame { function, file, line: frame.line, module: Some(self.path.clone()), address: code.address }
    }
}
