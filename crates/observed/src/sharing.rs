//! Cache lines that threads share.

#[derive(Clone, Debug, Default)]
pub struct Sharing {}
