//! A recording in the formats of other tools.

pub mod dhat;
pub mod folded;
pub mod html;
pub mod perfetto;
pub mod pprof;

/// A file, and what its format could not hold.
pub struct Export {
    pub bytes: Vec<u8>,
    pub notes: Vec<String>,
}

impl From<Vec<u8>> for Export {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, notes: Vec::new() }
    }
}

/// The frame that stands for a stack that could not be taken.
const NO_STACK: &str = "[no stack]";
