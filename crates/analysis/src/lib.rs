//! Views, findings and advice: pure functions of a recording. Nothing here does I/O.
//!
//! A view is a module with `pub fn view(&Profile, &Query) -> Result<V, Error>`, where `V` serializes to the view's
//! JSON and has every entry, in order; the presenter cuts it. A view with something to say in the summary also has
//! `findings`, listed in `findings::SOURCES`.

pub mod advice;
pub mod check;
pub mod cost;
pub mod coverage;
pub mod cpu;
pub mod diff;
pub mod findings;
pub mod heap;
pub mod leaks;
pub mod locks;
pub mod lookup;
pub mod malloc;
pub mod members;
pub mod merge;
pub mod metrics;
pub mod names;
pub mod quantity;
pub mod sharing;
pub mod summary;
pub mod suppressions;
pub mod tree;
pub mod types;
pub mod unknown;
pub mod weights;
pub mod words;

mod linker;
mod measured;
mod query;
mod source;

pub use measured::{Measured, MissSource, Tally, TallyKey};
pub use query::{Error, Query, require_mode, select_process};
pub use source::{LineKey, Source, SourceTally, Stack};
