//! Cache lines that threads share.

use crate::{MemberPath, StackId, TypeId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sharing {
    pub line_bytes: u32,
    /// How many accesses each of two threads had to make to a line.
    pub threshold: u32,
    /// How many threads the process had in all.
    pub threads: u64,
    pub groups: Vec<Group>,
    /// The least contended lines, which are in no group because there were too many.
    pub left_out: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The threads use different bytes.
    False,
    True,
}

/// What the bytes at fault are to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Between {
    /// Parts of one object.
    Members,
    /// Neighbours in an array or a pool.
    Elements,
    /// Separate heap blocks.
    Blocks,
    /// Separate variables.
    Variables,
}

/// Lines on which the same places are at fault in the same way. Counts are estimates from samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub kind: Kind,
    pub between: Between,
    pub parts: Vec<Part>,
    pub lines: u64,
    /// The most threads on one of the lines.
    pub threads: u64,
    /// The accesses that another thread had an access to set against, whatever the schedule.
    pub contended: u64,
    pub transfers: u64,
    /// The busiest uses of the worst line.
    pub uses: Vec<Use>,
}

/// A place at fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub place: String,
    /// The outermost type and the way to the member, which is empty for a scalar.
    pub member: Option<(TypeId, MemberPath)>,
    /// Where its block was allocated.
    pub block: Option<StackId>,
    /// Parts that the same threads write have one number. `None` for a part that is only read.
    pub writers: Option<u32>,
}

/// One thread's accesses to some bytes of a line, from one place in the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Use {
    pub tid: u32,
    pub thread: String,
    pub place: String,
    /// From the start of the line.
    pub offset: u32,
    pub size: u32,
    pub reads: u64,
    pub writes: u64,
    pub transfers: u64,
    pub code: Option<StackId>,
}

impl Group {
    /// Equal for groups that are one.
    pub fn key(&self) -> (Kind, Between, Vec<String>) {
        let mut places: Vec<_> = self.parts.iter().map(|part| part.place.clone()).collect();
        places.sort();
        (self.kind, self.between, places)
    }

    /// Adds a group with the same key.
    pub fn absorb(&mut self, mut other: Self) {
        if !other.uses.is_empty() && other.contended / other.lines.max(1) > self.contended / self.lines.max(1) {
            std::mem::swap(self, &mut other);
        }
        self.lines = self.lines.saturating_add(other.lines);
        self.threads = self.threads.max(other.threads);
        self.contended = self.contended.saturating_add(other.contended);
        self.transfers = self.transfers.saturating_add(other.transfers);
    }
}
