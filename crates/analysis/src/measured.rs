//! Which counts a recording has, so that what was not measured is never shown as zero.

use crate::{Error, Query};
use memops_profile::{Counts, Mode, Profile, SampleSource};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MissSource {
    Model,
    Hardware,
}

/// The default measures nothing, as for a layout with no recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measured {
    /// Every read and write was counted, so a zero means never.
    pub accesses: bool,
    pub misses: Option<MissSource>,
    pub transfers: bool,
    pub samples: bool,
    /// The samples are of some event other than time or a memory access, such as a page fault.
    pub other_events: bool,
    pub latency: bool,
}

/// Counts as a view gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub reads: Option<u64>,
    pub writes: Option<u64>,
    pub l1_misses: Option<u64>,
    pub ll_misses: Option<u64>,
    pub transfers: Option<u64>,
    pub samples: Option<u64>,
    /// The cycles that the sampled accesses took, added up.
    pub latency: Option<u64>,
}

pub type TallyKey = fn(&Tally) -> Option<u64>;

impl Measured {
    pub fn of(profile: &Profile) -> Self {
        let exact = profile.run.mode == Mode::Exact;
        let modelled = exact && profile.run.cache.is_some();
        let sampling = profile.run.sampling.as_ref();
        let source = sampling.map(|sampling| sampling.source);
        let hardware = source == Some(SampleSource::Memory);
        Self {
            accesses: exact,
            misses: if hardware { Some(MissSource::Hardware) } else { modelled.then_some(MissSource::Model) },
            transfers: modelled || hardware,
            other_events: source == Some(SampleSource::Events),
            latency: sampling.is_some_and(|sampling| sampling.levels.iter().any(|level| level.latency > 0)),
            samples: profile.run.mode == Mode::Sample,
        }
    }

    pub fn tally(self, counts: Counts) -> Tally {
        Tally {
            reads: self.accesses.then_some(counts.reads),
            writes: self.accesses.then_some(counts.writes),
            l1_misses: self.misses.map(|_| counts.l1_misses),
            ll_misses: self.misses.map(|_| counts.ll_misses),
            transfers: self.transfers.then_some(counts.transfers),
            samples: self.samples.then_some(counts.samples),
            latency: self.latency.then_some(counts.latency),
        }
    }

    /// Accesses, or samples where those stand for them.
    pub fn heat(self, counts: Counts) -> u64 {
        self.tally(counts).heat()
    }

    /// The count that `--sort` names, among those that were measured.
    pub fn sort_key(self, query: &Query) -> Result<(&'static str, TallyKey), Error> {
        let all: [(&str, TallyKey); 9] = [
            ("accesses", Tally::accesses),
            ("samples", |tally| tally.samples),
            ("reads", |tally| tally.reads),
            ("writes", |tally| tally.writes),
            ("misses", |tally| tally.l1_misses),
            ("l1_misses", |tally| tally.l1_misses),
            ("ll_misses", |tally| tally.ll_misses),
            ("transfers", |tally| tally.transfers),
            ("latency", |tally| tally.latency),
        ];
        let zero = self.tally(Counts::default());
        let keys: Vec<_> = all.into_iter().filter(|(_, key)| key(&zero).is_some()).collect();
        query.sort_key(if keys.is_empty() { &all[..1] } else { &keys })
    }
}

impl Tally {
    pub fn accesses(&self) -> Option<u64> {
        Some(self.reads?.saturating_add(self.writes?))
    }

    /// Accesses, or samples where those stand for them.
    pub fn heat(&self) -> u64 {
        self.samples.or(self.accesses()).unwrap_or(0)
    }
}

/// The counts of an access for each member after the first, which alone takes the misses and transfers.
pub(crate) fn without_misses(counts: Counts) -> Counts {
    Counts { l1_misses: 0, ll_misses: 0, transfers: 0, ..counts }
}
