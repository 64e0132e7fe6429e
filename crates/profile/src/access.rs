//! Memory accesses, by what they touched and where in the code they were made.

use crate::{MemberPath, StackId, TypeId};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// `Run` says which of these were measured; the rest are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    #[serde(skip_serializing_if = "is_zero")]
    pub reads: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub writes: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub l1_misses: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub ll_misses: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub transfers: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub samples: u64,
    /// The cycles that the sampled accesses took, added up.
    #[serde(skip_serializing_if = "is_zero")]
    pub latency: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl std::ops::AddAssign for Counts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.reads = self.reads.saturating_add(other.reads);
        self.writes = self.writes.saturating_add(other.writes);
        self.l1_misses = self.l1_misses.saturating_add(other.l1_misses);
        self.ll_misses = self.ll_misses.saturating_add(other.ll_misses);
        self.transfers = self.transfers.saturating_add(other.transfers);
        self.samples = self.samples.saturating_add(other.samples);
        self.latency = self.latency.saturating_add(other.latency);
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// How instruction evidence and object evidence compare, in accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agreement {
    /// The code names a record, and the variable or the class of blocks has a type at that offset.
    pub compared: u64,
    /// That type is not the code's record, and does not contain it there.
    pub disagreed: u64,
}

impl std::ops::AddAssign for Agreement {
    fn add_assign(&mut self, other: Self) {
        self.compared = self.compared.saturating_add(other.compared);
        self.disagreed = self.disagreed.saturating_add(other.disagreed);
    }
}

/// Accesses from one place in the code to one subject. Every counted access is in exactly one of these.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub subject: Subject,
    /// The instruction, with the functions that it was inlined into.
    pub code: Option<StackId>,
    pub counts: Counts,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// Every member of the outermost known type that the access overlapped. Reads and writes count for each, and
    /// misses and transfers for the first. A path that stops at a union or an enum selects no arm.
    Members {
        ty: TypeId,
        paths: Arc<[MemberPath]>,
    },
    /// A scalar or an array of scalars: a named variable, or memory whose element type is known.
    Scalar {
        variable: Option<Arc<str>>,
        ty: TypeId,
    },
    Unknown(UnknownReason),
}

impl crate::Profile {
    /// Why an access has no name, if it has none.
    pub fn unknown_reason(&self, access: &Access) -> Option<UnknownReason> {
        let in_assembly = || self.frames_of(access.code).next().is_some_and(crate::Frame::is_assembly);
        match access.subject {
            Subject::Unknown(UnknownReason::NoDebugInfo) if in_assembly() => Some(UnknownReason::Assembly),
            Subject::Unknown(reason) => Some(reason),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnknownReason {
    /// The code has no debug info, and nothing else typed the memory.
    NoDebugInfo,
    /// The code has debug info, but neither it nor the object gives the address a type.
    NoEvidence,
    /// The evidence names more than one type or member.
    Conflict,
    /// Literals, jump tables and unwind tables, which no variable describes.
    CompilerData,
    /// A table of counters was full.
    Overflow,
    /// The global offset table, through which code reaches other modules.
    Linkage,
    /// The code is written in assembly, which has no types with any debug info.
    Assembly,
}
