//! What only sampling gives: stacks by time, and where the hardware found the data.

use crate::StackId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    /// What a sample on a member stands for.
    pub source: SampleSource,
    pub events: Vec<SampledEvent>,
    /// Samples that the kernel had to drop.
    pub lost: u64,
    /// Nearest first. Empty unless the source is `Memory`.
    pub levels: Vec<LevelSamples>,
}

impl Sampling {
    pub fn samples(&self) -> u64 {
        self.events.iter().fold(0, |sum, event| sum.saturating_add(event.samples))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SampleSource {
    /// A timer or the cycle counter: time spent, which says nothing of hits and misses.
    #[default]
    Time,
    /// Some other event, such as a page fault.
    Events,
    /// Loads and stores that the hardware followed. Misses and transfers are measured, in samples.
    Memory,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampledEvent {
    pub name: String,
    pub samples: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LevelSamples {
    pub level: MemoryLevel,
    pub samples: u64,
    /// The sum of the samples' weights, in cycles.
    pub latency: u64,
    /// Samples that found the line modified in another core's cache.
    pub hitm: u64,
}

/// Where an access found its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryLevel {
    L1,
    /// The line was already on its way, for an earlier miss.
    FillBuffer,
    L2,
    L3,
    L4,
    /// The hardware says only that the first level missed.
    BeyondL1,
    RemoteCache,
    /// The hardware says only that the last level missed.
    BeyondL3,
    Ram,
    RemoteRam,
    /// Persistent or CXL memory.
    FarMemory,
    /// A device, or memory that is never cached.
    Uncached,
    #[serde(other)]
    Unknown,
}

impl MemoryLevel {
    pub fn missed_l1(self) -> bool {
        !matches!(self, Self::L1 | Self::Unknown)
    }

    pub fn missed_last_level(self) -> bool {
        (Self::RemoteCache..=Self::Uncached).contains(&self)
    }
}

/// The samples that had one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackSamples {
    pub stack: Option<StackId>,
    pub samples: u64,
}
