//! What to fix, gathered from every view and ranked by estimated cost.

use crate::{Query, Source, advice, heap, leaks, locks, malloc, sharing};
use memops_profile::Profile;
use serde::Serialize;
use std::cmp::Reverse;

/// Gives nothing where the recording lacks its data, or where the cost is too small to be worth a reader's time.
type FindingSource = for<'a> fn(&'a Profile, &Query) -> Vec<Finding<'a>>;

const SOURCES: &[FindingSource] =
    &[heap::findings, leaks::findings, locks::findings, malloc::findings, sharing::findings, advice::findings];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    FalseSharing,
    TrueSharing,
    Layout,
    NeverRead,
    LockContention,
    Leak,
    TemporaryAllocations,
    Fragmentation,
}

impl FindingKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::FalseSharing => "False sharing",
            Self::TrueSharing => "True sharing",
            Self::Layout => "Layout",
            Self::NeverRead => "Never read",
            Self::LockContention => "Lock",
            Self::Leak => "Leak",
            Self::TemporaryAllocations => "Temporaries",
            Self::Fragmentation => "Fragmentation",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding<'a> {
    pub kind: FindingKind,
    /// A type, a place or a function, by its full name.
    pub subject: String,
    /// The evidence, in one sentence with short names.
    pub text: String,
    /// The line to look at. The summary shows it unless `text` does.
    pub source: Option<Source<'a>>,
    /// What to change, in one sentence.
    pub fix: String,
    /// The arguments of the `memops report` that shows more, such as `sharing`, `-C`, `stats`.
    pub more: Vec<String>,
    /// From the prices in [`crate::cost`], or a measured wait.
    pub cost_ns: u64,
}

/// Costliest first.
pub fn all<'a>(profile: &'a Profile, query: &Query) -> Vec<Finding<'a>> {
    let mut findings: Vec<_> = SOURCES.iter().flat_map(|source| source(profile, query)).collect();
    findings.sort_by_key(|finding| (Reverse(finding.cost_ns), finding.kind));
    findings
}
