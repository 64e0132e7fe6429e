//! The allocator's own events and memory.

use crate::thread::Thread;

/// One thread's state. A later thread takes it over, and a forked child starts with a new one.
pub struct Local {}

impl Local {
    pub fn new() -> Self {
        Self {}
    }

    pub fn start_thread(&mut self) {}
}

/// Forgets the parent's state, in a forked child. Another thread may have held any lock of this module.
pub fn after_fork() {}

/// The thread's `pc` is just past the probe.
pub fn on_probe(_: &mut Thread, _probe: u8) {}

/// A call that changed the mappings has returned, inside a hooked function.
pub fn on_mapping(_: &mut Thread, _number: u32, _arguments: [u64; 6], _result: i64) {}

/// One of the allocator's functions has returned `block`, which is zero when it failed or hands out none.
pub fn on_return(_: &mut Thread, _block: u64) {}
