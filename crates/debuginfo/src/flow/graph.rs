//! A function's control-flow graph and its dominators.

use crate::code::{Flow, Point, Step, Target, point_at};
use smallvec::SmallVec;
use std::ops::Range;

/// A block's position among its function's blocks, which are in address order.
pub(super) type BlockId = usize;

#[derive(Default)]
pub(super) struct Block {
    /// Empty for the block that stands between a set of indirect jumps and their targets.
    pub points: Range<Point>,
    pub successors: SmallVec<[BlockId; 2]>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// Control can leave the function here, other than by a trap or a call that does not return.
    pub exits: bool,
    /// The position in `Graph::order`. `None` for padding that nothing reaches.
    pub rank: Option<usize>,
    /// The positions of the blocks that it dominates, in a walk of the dominator tree that starts with its own.
    dominated: Range<usize>,
}

pub(super) struct Graph {
    pub blocks: Vec<Block>,
    /// The blocks in reverse postorder from the entry, then those that only an exception can reach.
    pub order: Vec<BlockId>,
    block_of: Vec<u32>,
}

impl Graph {
    pub fn new(steps: &[Step], entry: Point, tables: &[(Vec<Point>, Vec<Point>)]) -> Self {
        let mut graph = Self::split(steps, entry, tables);
        graph.connect(steps, entry, tables);
        graph.sort(steps, entry);
        graph.find_dominators();
        graph
    }

    pub fn block_of(&self, point: Point) -> BlockId {
        self.block_of[point] as usize
    }

    pub fn dominates(&self, first: BlockId, second: BlockId) -> bool {
        self.blocks[first].dominated.contains(&self.blocks[second].dominated.start)
    }

    fn split(steps: &[Step], entry: Point, tables: &[(Vec<Point>, Vec<Point>)]) -> Self {
        let mut leads = vec![false; steps.len() + 1];
        for (point, step) in steps.iter().enumerate() {
            leads[point + 1] |= step.flow != Flow::Next || !continues(steps, point);
            local_target(steps, point).into_iter().for_each(|target| leads[target] = true);
        }
        tables.iter().flat_map(|table| &table.0).chain(&[0, entry]).for_each(|&point| leads[point] = true);
        // Padding after a jump is kept apart from the landing pad that may follow it.
        for point in 1..steps.len() {
            let dead = |at: Point| steps[at].is_padding && at > 0 && steps[at - 1].flow != Flow::Branch;
            let start = (0..point).rev().take_while(|&at| dead(at)).take(16).find(|&at| leads[at]);
            leads[point] |= !steps[point].is_padding && start.is_some();
        }
        let mut graph = Self { blocks: Vec::new(), order: Vec::new(), block_of: Vec::new() };
        for (point, &leads) in leads[..steps.len()].iter().enumerate() {
            match graph.blocks.last_mut() {
                Some(block) if !leads => block.points.end = point + 1,
                _ => graph.blocks.push(Block { points: point..point + 1, ..Block::default() }),
            }
            graph.block_of.push(graph.blocks.len() as u32 - 1);
        }
        graph
    }

    fn connect(&mut self, steps: &[Step], entry: Point, tables: &[(Vec<Point>, Vec<Point>)]) {
        for id in 0..self.blocks.len() {
            let last = self.blocks[id].points.end - 1;
            let target = local_target(steps, last).map(|point| self.block_of(point));
            let block = &mut self.blocks[id];
            if matches!(steps[last].flow, Flow::Next | Flow::Branch) && continues(steps, last) && last + 1 != entry {
                block.successors.push(id + 1);
            }
            block.successors.extend(target);
            block.exits = steps[last].flow == Flow::Return
                || (matches!(steps[last].flow, Flow::Jump | Flow::Branch) && target.is_none());
        }
        for (targets, jumps) in tables {
            let hub = self.blocks.len();
            let successors = targets.iter().map(|&point| self.block_of(point)).collect();
            self.blocks.push(Block { successors, ..Block::default() });
            for &jump in jumps {
                let block = &mut self.blocks[self.block_of[jump] as usize];
                block.successors.push(hub);
                block.exits = false;
            }
        }
        for block in &mut self.blocks {
            block.successors.sort_unstable();
            block.successors.dedup();
        }
    }

    /// Orders the blocks. A handler's edges back into the code before it are dropped: nothing is known at its
    /// start, and that would erase what is known where they arrive.
    fn sort(&mut self, steps: &[Step], entry: Point) {
        let mut targeted = vec![false; self.blocks.len()];
        let is_code = |block: &Block| !steps[block.points.clone()].iter().all(|step| step.is_padding);
        self.blocks
            .iter()
            .filter(|block| is_code(block))
            .flat_map(|block| &block.successors)
            .for_each(|&id| targeted[id] = true);
        let code = (0..self.blocks.len()).filter(|&id| is_code(&self.blocks[id]));
        let roots: Vec<BlockId> =
            [self.block_of(entry)].into_iter().chain(code.clone().filter(|&id| !targeted[id])).chain(code).collect();
        let mut seen = vec![false; self.blocks.len()];
        for root in roots {
            if std::mem::replace(&mut seen[root], true) {
                continue;
            }
            let first = self.order.len();
            let mut stack = vec![(root, 0)];
            while let Some((id, next)) = stack.pop() {
                let Some(&successor) = self.blocks[id].successors.get(next) else {
                    self.order.push(id);
                    continue;
                };
                stack.push((id, next + 1));
                if !std::mem::replace(&mut seen[successor], true) {
                    stack.push((successor, 0));
                }
            }
            self.order[first..].reverse();
            for rank in first..self.order.len() {
                self.blocks[self.order[rank]].rank = Some(rank);
            }
            for rank in first..self.order.len() {
                let id = self.order[rank];
                for successor in self.blocks[id].successors.clone() {
                    if self.blocks[successor].rank >= Some(first) {
                        self.blocks[successor].predecessors.push(id);
                    }
                }
            }
        }
    }

    /// Whether control arrives from outside the graph: at the entry, or at a handler.
    pub fn is_root(&self, id: BlockId) -> bool {
        let block = &self.blocks[id];
        block.predecessors.first().is_none_or(|&first| self.blocks[first].rank >= block.rank)
    }

    /// The method of Cooper, Harvey and Kennedy, on ranks.
    fn find_dominators(&mut self) {
        let count = self.order.len();
        let mut parents: Vec<Option<usize>> =
            (0..count).map(|rank| self.is_root(self.order[rank]).then_some(rank)).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for rank in (0..count).filter(|&rank| !self.is_root(self.order[rank])) {
                let predecessors =
                    self.blocks[self.order[rank]].predecessors.iter().filter_map(|&id| self.blocks[id].rank);
                let parent = predecessors.filter(|&rank| parents[rank].is_some()).reduce(|mut one, mut other| {
                    while one != other {
                        let deeper = if one > other { &mut one } else { &mut other };
                        *deeper = parents[*deeper].unwrap_or_default();
                    }
                    one
                });
                changed |= std::mem::replace(&mut parents[rank], parent) != parent;
            }
        }
        let parent_of = |rank: usize| parents[rank].filter(|&parent| parent != rank);
        let mut sizes = vec![1; count];
        for rank in (0..count).rev() {
            parent_of(rank).into_iter().for_each(|parent| sizes[parent] += sizes[rank]);
        }
        // Position 0 is left to the blocks that nothing reaches.
        let (mut free, mut next_root) = (vec![0; count], 1);
        for rank in 0..count {
            let next = parent_of(rank).map_or(&mut next_root, |parent| &mut free[parent]);
            let start = std::mem::replace(next, *next + sizes[rank]);
            free[rank] = start + 1;
            self.blocks[self.order[rank]].dominated = start..start + sizes[rank];
        }
    }
}

/// Whether the next step starts where this one ends.
fn continues(steps: &[Step], point: Point) -> bool {
    steps.get(point + 1).is_some_and(|next| next.address == steps[point].end())
}

/// Where a jump goes, if it stays in the function.
pub(super) fn local_target(steps: &[Step], point: Point) -> Option<Point> {
    match steps[point] {
        Step { flow: Flow::Jump | Flow::Branch, target: Some(Target::Address(address)), .. } => {
            point_at(steps, address)
        }
        _ => None,
    }
}
