//! The pointers between blocks, in four bytes for each block and each pointer.

use crate::stopped::{Blocks, Memory};
use std::ops::Range;

/// Blocks closer than this are read together.
const NEAR: u64 = 8 << 10;

/// The number of the block that a pointer leads to, above a bit that is set for an interior pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Edge(u32);

impl Edge {
    fn new(target: u32, interior: bool) -> Self {
        Self(target << 1 | u32::from(interior))
    }

    pub fn target(self) -> u32 {
        self.0 >> 1
    }

    pub fn is_interior(self) -> bool {
        self.0 & 1 != 0
    }
}

pub struct Graph {
    /// By block, where its edges end.
    ends: Vec<u32>,
    edges: Vec<Edge>,
}

impl Graph {
    /// `None` when the numbers do not fit.
    pub fn of(memory: &impl Memory, blocks: &Blocks) -> Option<Self> {
        i32::try_from(blocks.len()).ok()?;
        let graph = Self { ends: Vec::with_capacity(blocks.len() as usize), edges: Vec::new() };
        let mut builder = Builder { graph, blocks, bounds: blocks.bounds() };
        while builder.current() < blocks.len() {
            let first = builder.current();
            if blocks.is_outer(first) {
                let pieces = blocks.own_parts(first).into_iter().flat_map(|part| memory.pieces(part));
                pieces.for_each(|(_, words)| builder.add(&words));
                builder.end_block();
            } else {
                let is_near = |next: u32| blocks.get(next).start.wrapping_sub(blocks.get(next - 1).end()) < NEAR;
                let after = (first + 1..blocks.len()).find(|&next| !is_near(next) || blocks.is_outer(next));
                builder.sweep(memory, after.unwrap_or(blocks.len()));
            }
        }
        u32::try_from(builder.graph.edges.len()).ok().map(|_| builder.graph)
    }

    pub fn from(&self, block: u32) -> &[Edge] {
        let start = block.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.edges[start as usize..self.ends[block as usize] as usize]
    }
}

struct Builder<'a> {
    graph: Graph,
    blocks: &'a Blocks,
    bounds: Range<u64>,
}

impl Builder<'_> {
    /// The block whose edges are being added.
    fn current(&self) -> u32 {
        self.graph.ends.len() as u32
    }

    fn add(&mut self, words: &[u64]) {
        let mut previous = 0;
        for &word in words {
            if self.bounds.start <= word
                && word < self.bounds.end
                && word != std::mem::replace(&mut previous, word)
                && let Some(target) = self.blocks.find(word).filter(|&target| target != self.current())
            {
                self.graph.edges.push(Edge::new(target, word != self.blocks.get(target).start));
            }
        }
    }

    fn end_block(&mut self) {
        // A pool's memory is in use for as long as one of its blocks is.
        self.graph.edges.extend(self.blocks.around(self.current()).map(|outer| Edge::new(outer, false)));
        self.graph.ends.push(self.graph.edges.len() as u32);
    }

    /// Adds the blocks before `after`, which lie close together and do not overlap.
    fn sweep(&mut self, memory: &impl Memory, after: u32) {
        let span = self.blocks.get(self.current()).start..self.blocks.get(after - 1).end();
        for (start, words) in memory.pieces(span) {
            let end = start + words.len() as u64 * 8;
            while self.current() < after {
                let block = self.blocks.get(self.current());
                let [from, to] = [block.start, block.end()].map(|address| address.clamp(start, end) - start);
                self.add(words.get(from.div_ceil(8) as usize..to as usize / 8).unwrap_or_default());
                if block.end() > end {
                    break;
                }
                self.end_block();
            }
        }
        (self.current()..after).for_each(|_| self.end_block());
    }
}
