//! Heap blocks by allocation stack, and the leak scan.

use crate::{StackId, TypeId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heap {
    pub sites: Vec<HeapSite>,
    pub peak_ns: u64,
    pub timeline: Timeline,
    /// Bytes copied by `mem*` and `str*` calls, in `exact` mode.
    pub copies: Vec<StackTotal>,
    /// Weights of `DHAT_AD_HOC_EVENT` requests.
    pub ad_hoc: Vec<StackTotal>,
}

/// The blocks of one stack and one type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeapSite {
    pub stack: Option<StackId>,
    /// The type of the block, or of its elements.
    pub ty: Option<TypeId>,
    pub stats: BlockStats,
    /// `None` when accesses were not counted.
    pub usage: Option<BlockUsage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockStats {
    pub blocks: u64,
    pub bytes: u64,
    pub min_size: u64,
    pub max_size: u64,
    /// Live at the process's peak.
    pub peak_blocks: u64,
    pub peak_bytes: u64,
    /// Live at the end.
    pub end_blocks: u64,
    pub end_bytes: u64,
    pub temporary_blocks: u64,
    /// The sum over all blocks. One that is never freed lives until the end.
    pub lifetime_ns: u64,
    /// Blocks that `realloc` made from an earlier block, those of them that moved, and the bytes that moved.
    pub reallocs: u64,
    pub realloc_moves: u64,
    pub realloc_moved_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BlockUsage {
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The part of `BlockStats::bytes` that lies at offsets which were touched in some block of the same size.
    pub used_bytes: u64,
    /// Runs that cover the block. `None` for mixed sizes, and for a large block that asked for none.
    #[serde(serialize_with = "as_lists")]
    pub histogram: Option<Vec<HistogramRun>>,
}

/// There are many runs, so the file has each as a list of its fields.
fn as_lists<S: serde::Serializer>(runs: &Option<Vec<HistogramRun>>, serializer: S) -> Result<S::Ok, S::Error> {
    let list = |&HistogramRun { offset, length, reads, writes }| [offset, length, reads, writes];
    runs.as_ref().map(|runs| Vec::from_iter(runs.iter().map(list))).serialize(serializer)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistogramRun {
    pub offset: u64,
    pub length: u64,
    pub reads: u64,
    pub writes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub points: Vec<TimelinePoint>,
    /// Neighbouring points were merged to keep the timeline bounded.
    pub thinned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimelinePoint {
    pub time_ns: u64,
    pub live_bytes: u64,
    /// Without the memory of memops itself.
    pub resident_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackTotal {
    pub stack: Option<StackId>,
    pub events: u64,
    pub total: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leaks {
    pub groups: Vec<LeakGroup>,
}

/// The blocks of one stack and type that the scan found in one state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeakGroup {
    pub state: Reachability,
    pub stack: Option<StackId>,
    pub ty: Option<TypeId>,
    pub blocks: u64,
    pub bytes: u64,
    /// For the largest reachable groups, the places that lead to one block, root first: `g_cache.head`, `node::next`.
    pub held_by: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reachability {
    Definite,
    Indirect,
    Possible,
    Reachable,
}

impl LeakGroup {
    /// Adds more blocks of the same state, stack and type. The first path stays.
    pub fn absorb(&mut self, more: Self) {
        self.blocks = self.blocks.saturating_add(more.blocks);
        self.bytes = self.bytes.saturating_add(more.bytes);
        if self.held_by.is_empty() {
            self.held_by = more.held_by;
        }
    }
}

impl HistogramRun {
    /// The histogram of two sets of blocks together. `None` unless the blocks have one size.
    pub fn sum(a: &[Self], b: &[Self]) -> Option<Vec<Self>> {
        let end = |run: &Self| run.offset + run.length;
        if a.last().map(end) != b.last().map(end) {
            return None;
        }
        let mut edges: Vec<u64> = a.iter().chain(b).flat_map(|run| [run.offset, end(run)]).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut runs: Vec<Self> = Vec::new();
        for (&offset, &next) in edges.iter().zip(edges.iter().skip(1)) {
            let mut sum = Self { offset, length: next - offset, reads: 0, writes: 0 };
            let covering = [a, b].map(|runs| runs.get(runs.partition_point(|run| end(run) <= offset)));
            for run in covering.into_iter().flatten().filter(|run| run.offset <= offset) {
                sum.reads = sum.reads.saturating_add(run.reads);
                sum.writes = sum.writes.saturating_add(run.writes);
            }
            match runs.last_mut() {
                Some(last) if (last.reads, last.writes) == (sum.reads, sum.writes) => last.length += sum.length,
                _ => runs.push(sum),
            }
        }
        Some(runs)
    }
}

impl HeapSite {
    /// Adds more blocks of the same stack and type.
    pub fn absorb(&mut self, more: Self) {
        let (a, b) = (self.stats, more.stats);
        self.stats = BlockStats {
            blocks: a.blocks.saturating_add(b.blocks),
            bytes: a.bytes.saturating_add(b.bytes),
            min_size: a.min_size.min(b.min_size),
            max_size: a.max_size.max(b.max_size),
            peak_blocks: a.peak_blocks.saturating_add(b.peak_blocks),
            peak_bytes: a.peak_bytes.saturating_add(b.peak_bytes),
            end_blocks: a.end_blocks.saturating_add(b.end_blocks),
            end_bytes: a.end_bytes.saturating_add(b.end_bytes),
            temporary_blocks: a.temporary_blocks.saturating_add(b.temporary_blocks),
            lifetime_ns: a.lifetime_ns.saturating_add(b.lifetime_ns),
            reallocs: a.reallocs.saturating_add(b.reallocs),
            realloc_moves: a.realloc_moves.saturating_add(b.realloc_moves),
            realloc_moved_bytes: a.realloc_moved_bytes.saturating_add(b.realloc_moved_bytes),
        };
        self.usage = match (self.usage.take(), more.usage) {
            (Some(a), Some(b)) => Some(BlockUsage {
                read_bytes: a.read_bytes.saturating_add(b.read_bytes),
                written_bytes: a.written_bytes.saturating_add(b.written_bytes),
                used_bytes: a.used_bytes.saturating_add(b.used_bytes),
                histogram: a.histogram.zip(b.histogram).and_then(|(a, b)| HistogramRun::sum(&a, &b)),
            }),
            (a, b) => a.or(b),
        };
    }
}
