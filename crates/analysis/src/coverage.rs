//! How many of the accesses have a name.

use crate::Measured;
use crate::words::total;
use memops_profile::{Access, Counts, Process, Profile, Subject, UnknownReason};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// In accesses, or in samples. `member`, `scalar` and `unknown` add up to `accesses`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    pub accesses: u64,
    pub member: u64,
    pub scalar: u64,
    pub unknown: u64,
    /// Largest first.
    pub reasons: Vec<Reason>,
    /// Accesses that reached a stack through a pointer, which are no part of `accesses`.
    pub stack: u64,
    /// Accesses for which both the code and the object give a type, and those of them for which the two differ.
    pub compared: u64,
    pub disagreed: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Reason {
    pub reason: UnknownReason,
    pub accesses: u64,
}

impl Coverage {
    pub fn of(profile: &Profile) -> Self {
        let measured = Measured::of(profile);
        let stack = total(profile.processes.iter().map(|process| process.stack_accesses));
        let compared = total(profile.processes.iter().map(|process| process.agreement.compared));
        let disagreed = total(profile.processes.iter().map(|process| process.agreement.disagreed));
        let mut coverage = Self { stack, compared, disagreed, ..Self::default() };
        let mut reasons = BTreeMap::new();
        for access in accesses(profile) {
            let sum = match (profile.unknown_reason(access), &access.subject) {
                (Some(reason), _) => reasons.entry(reason).or_default(),
                (None, Subject::Members { .. }) => &mut coverage.member,
                (None, _) => &mut coverage.scalar,
            };
            *sum = sum.saturating_add(measured.heat(access.counts));
        }
        coverage.unknown = total(reasons.values().copied());
        coverage.accesses = total([coverage.member, coverage.scalar, coverage.unknown]);
        coverage.reasons = reasons.into_iter().map(|(reason, accesses)| Reason { reason, accesses }).collect();
        coverage.reasons.sort_by_key(|reason| Reverse(reason.accesses));
        coverage
    }

    pub fn named(&self) -> u64 {
        self.accesses - self.unknown
    }

    /// Whether missing debug info leaves most accesses without a name.
    pub fn lacks_debug_info(&self) -> bool {
        let is_missing = |reason: &&Reason| reason.reason == UnknownReason::NoDebugInfo;
        self.reasons.iter().find(is_missing).is_some_and(|reason| reason.accesses > self.accesses / 2)
    }
}

/// Of all accesses, named or not.
pub fn all_counts(profile: &Profile) -> Counts {
    accesses(profile).map(|access| access.counts).sum()
}

/// The [runs](Process::runs) of every process.
pub fn runs(profile: &Profile) -> impl Iterator<Item = &[Access]> {
    profile.processes.iter().flat_map(Process::runs)
}

/// The sums of those runs.
pub fn subjects(profile: &Profile) -> impl Iterator<Item = (&Subject, Counts)> {
    runs(profile).map(|run| (&run[0].subject, run.iter().map(|access| access.counts).sum()))
}

/// The accesses of every process.
pub fn accesses(profile: &Profile) -> impl Iterator<Item = &Access> {
    profile.processes.iter().flat_map(|process| &process.accesses)
}
