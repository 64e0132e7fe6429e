//! Windows of accesses, for advice on layouts.

#[derive(Clone, Debug, Default)]
pub struct Advice {}
