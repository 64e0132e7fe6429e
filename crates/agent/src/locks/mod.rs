//! Locks and waits.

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

/// Whether `on_entry` is to be called for a function, and whether `on_return` is.
pub fn watches(_function: u8) -> (bool, bool) {
    (false, false)
}

pub fn on_entry(_: &mut Thread, _function: u8) {}

pub fn on_return(_: &mut Thread, _function: u8) {}

/// Performs `futex`, `futex_waitv` and their kin. `make` makes the call itself.
pub fn futex(_: &mut Thread, _number: u32, _arguments: [u64; 6], make: impl FnOnce() -> i64) -> i64 {
    make()
}
