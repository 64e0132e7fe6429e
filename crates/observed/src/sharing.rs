//! Cache lines that threads share.

use crate::{SiteId, Spot};
use memops_profile::sharing::Kind;

#[derive(Clone, Debug, Default)]
pub struct Sharing {
    pub line_bytes: u32,
    pub threshold: u32,
    /// Empty for a process that never had a second thread.
    pub threads: Vec<Thread>,
    /// Worst first. A line that is shared in both ways stands twice.
    pub lines: Vec<Line>,
    pub left_out: u64,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub tid: u32,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub kind: Kind,
    /// The accesses that another thread had an access to set against.
    pub contended: u64,
    /// Only those at fault.
    pub uses: Vec<Use>,
}

/// One thread's accesses from one site to one address. Counts are estimates.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// An index into `Sharing::threads`.
    pub thread: u32,
    pub site: SiteId,
    pub spot: Spot,
    pub address: u64,
    pub width: u32,
    pub reads: u64,
    pub writes: u64,
    pub transfers: u64,
}
