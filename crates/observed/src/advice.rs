//! Windows of accesses, for advice on layouts.

use crate::{ClassId, SiteId};

#[derive(Clone, Debug, Default)]
pub struct Advice {
    /// Each site with each class that it reaches in a window.
    pub sources: Vec<(SiteId, ClassId)>,
    pub windows: Vec<Window>,
}

/// Consecutive accesses of one thread.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// The first-level misses of the run that it stands for.
    pub weight: u64,
    pub accesses: Vec<Traced>,
}

#[derive(Clone, Copy, Debug)]
pub struct Traced {
    pub address: u64,
    /// In the source's class.
    pub offset: u64,
    /// An index into `Advice::sources`.
    pub source: u32,
    pub width: u32,
}
