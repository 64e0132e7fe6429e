//! Which functions are those of locks.

/// The number that the agent knows a function by.
pub fn function(_name: &str) -> Option<u8> {
    None
}
