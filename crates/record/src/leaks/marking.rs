//! Following pointers from the roots, and telling the kinds of leak apart.

use super::graph::Graph;
use super::interior;
use super::roots::Roots;
use crate::stopped::{Blocks, Memory};
use memops_profile::Reachability::{self, *};
use std::collections::VecDeque;
use std::ops::Range;

/// A longer path loses its middle.
const LONGEST_PATH: usize = 32;
/// The parents of the blocks that no word of memory holds.
const REGISTER: u32 = u32::MAX;
const NOTHING: u32 = u32::MAX - 1;
/// glibc's allocator points to a chunk by its header, which the block before it may be using.
const CHUNK_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Word(u64),
    Register,
}

pub struct Marking<'a, M> {
    memory: &'a M,
    blocks: &'a Blocks,
    graph: &'a Graph,
    /// A block is `Definite` until something is found to point to it.
    states: Vec<Reachability>,
    /// What first reached each block: a block, or above those numbers one of `root_pieces`.
    parents: Vec<u32>,
    root_pieces: Vec<Range<u64>>,
    /// By class, the first two of its blocks to be reached. The second shows how one leads to the next.
    examples: Vec<[Option<u32>; 2]>,
    /// Reachable blocks whose pointers are still to be followed.
    frontier: VecDeque<u32>,
}

impl<'a, M: Memory> Marking<'a, M> {
    pub fn of(memory: &'a M, blocks: &'a Blocks, graph: &'a Graph, roots: &Roots) -> Self {
        let count = blocks.len() as usize;
        let mut marking = Self {
            memory,
            blocks,
            graph,
            states: vec![Definite; count],
            parents: vec![0; count],
            root_pieces: Vec::new(),
            examples: Vec::new(),
            frontier: VecDeque::new(),
        };
        for area in &roots.areas {
            marking.offer_area(area.clone(), &roots.allocator_state);
            marking.follow();
        }
        roots.registers.iter().for_each(|&value| marking.offer(value, REGISTER));
        marking.follow();
        roots
            .anchors
            .iter()
            .filter_map(|&address| blocks.find(address))
            .for_each(|block| marking.reach(block, NOTHING));
        marking.follow();
        marking.spread_possible();
        marking.find_indirect();
        marking
    }

    pub fn states(&self) -> impl Iterator<Item = Reachability> {
        self.states.iter().copied()
    }

    fn is_reachable(&self, block: u32) -> bool {
        self.states[block as usize] == Reachable
    }

    fn reach(&mut self, block: u32, parent: u32) {
        if std::mem::replace(&mut self.states[block as usize], Reachable) == Reachable {
            return;
        }
        self.parents[block as usize] = parent;
        self.frontier.push_back(block);
        let class = self.blocks.get(block).class as usize;
        self.examples.resize(self.examples.len().max(class + 1), [None; 2]);
        if let Some(vacant) = self.examples[class].iter_mut().find(|example| example.is_none()) {
            *vacant = Some(block);
        }
    }

    /// Takes a value that a root or a reachable block holds.
    fn offer(&mut self, value: u64, parent: u32) {
        let Some(index) = self.blocks.find(value).filter(|&index| !self.is_reachable(index)) else { return };
        let block = self.blocks.get(index);
        if value == block.start || interior::owns(self.memory, block, value) {
            self.reach(index, parent);
        } else {
            self.states[index as usize] = Possible;
        }
    }

    fn offer_area(&mut self, area: Range<u64>, allocator_state: &[Range<u64>]) {
        let (memory, blocks, bounds) = (self.memory, self.blocks, self.blocks.bounds());
        let is_chunk_header = |address: u64, value: u64| {
            value.is_multiple_of(CHUNK_ALIGNMENT)
                && allocator_state.iter().any(|state| state.contains(&address))
                && blocks.find(value).is_some_and(|index| blocks.get(index).start != value)
        };
        for (start, words) in blocks.outside(area).into_iter().flat_map(|part| memory.pieces(part)) {
            let (parent, mut address) = (blocks.len() + self.root_pieces.len() as u32, start);
            let reached = self.frontier.len();
            for value in words {
                if bounds.start <= value && value < bounds.end && !is_chunk_header(address, value) {
                    self.offer(value, parent);
                }
                address += 8;
            }
            self.root_pieces.extend((self.frontier.len() > reached).then_some(start..address));
        }
    }

    fn words_of(&self, block: u32) -> impl Iterator<Item = (u64, u64)> + use<'a, M> {
        let memory = self.memory;
        self.blocks.own_parts(block).into_iter().flat_map(move |part| memory.words(part))
    }

    /// Goes breadth first, for short paths. Judging an interior pointer takes reads, so that waits until no other
    /// pointer is left to reach its block.
    fn follow(&mut self) {
        let (graph, mut doubtful) = (self.graph, VecDeque::new());
        loop {
            while let Some(block) = self.frontier.pop_front() {
                let mut has_interior = false;
                for edge in graph.from(block) {
                    match edge.is_interior() {
                        true => has_interior = true,
                        false => self.reach(edge.target(), block),
                    }
                }
                doubtful.extend(has_interior.then_some(block));
            }
            let Some(block) = doubtful.pop_front() else { return };
            if graph.from(block).iter().any(|edge| !self.is_reachable(edge.target())) {
                self.words_of(block).for_each(|(_, value)| self.offer(value, block));
            }
        }
    }

    /// Gives a state to the `Definite` blocks that `first` leads to, apart from itself.
    fn spread(&mut self, first: u32, state: Reachability) {
        let (graph, mut pending) = (self.graph, std::mem::take(&mut self.frontier));
        pending.push_back(first);
        while let Some(block) = pending.pop_back() {
            for target in graph.from(block).iter().map(|edge| edge.target()) {
                if target != first && self.states[target as usize] == Definite {
                    self.states[target as usize] = state;
                    pending.push_back(target);
                }
            }
        }
        self.frontier = pending;
    }

    fn spread_possible(&mut self) {
        for block in 0..self.blocks.len() {
            if self.states[block as usize] == Possible {
                self.spread(block, Possible);
            }
        }
    }

    /// Leaves `Definite` the blocks that nothing leads to, and one of each cycle that nothing else leads to.
    fn find_indirect(&mut self) {
        self.spread_indirect(0..self.blocks.len());
        // A later leader may point into an earlier one's cycle, past the leader. The reverse order finds that.
        let leaders: Vec<u32> =
            (0..self.blocks.len()).filter(|&block| self.states[block as usize] == Definite).collect();
        self.states.iter_mut().filter(|state| **state == Indirect).for_each(|state| *state = Definite);
        self.spread_indirect(leaders.into_iter().rev());
    }

    fn spread_indirect(&mut self, blocks: impl Iterator<Item = u32>) {
        for block in blocks {
            if self.states[block as usize] == Definite {
                self.spread(block, Indirect);
            }
        }
    }

    /// Where each pointer on the way to one reachable block of a class is, root first.
    pub fn path_to_class(&self, class: u32) -> Vec<Holder> {
        let example = self.examples.get(class as usize).and_then(|[first, second]| second.or(*first));
        let parent_block = |&block: &u32| Some(self.parents[block as usize]).filter(|&it| it < self.blocks.len());
        let mut held = Vec::new();
        for block in std::iter::successors(example, parent_block) {
            if held.len() == LONGEST_PATH {
                held.remove(LONGEST_PATH / 2);
            }
            held.push(block);
        }
        held.into_iter().rev().filter_map(|block| self.holder(block)).collect()
    }

    fn holder(&self, block: u32) -> Option<Holder> {
        let bounds = self.blocks.get(block);
        let leads_there = |&(_, value): &(u64, u64)| {
            (bounds.start..=bounds.end()).contains(&value) && self.blocks.find(value) == Some(block)
        };
        let word = match self.parents[block as usize] {
            REGISTER => return Some(Holder::Register),
            NOTHING => None,
            parent if parent < self.blocks.len() => self.words_of(parent).find(leads_there),
            piece => {
                self.memory.words(self.root_pieces[(piece - self.blocks.len()) as usize].clone()).find(leads_there)
            }
        };
        word.map(|(address, _)| Holder::Word(address))
    }
}
