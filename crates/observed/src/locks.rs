//! Locks and waits.

#[derive(Clone, Debug, Default)]
pub struct Locks {}
