//! The live blocks of a process, in twelve bytes each, and the block that holds an address.

use memops_wire::PAGE;
use rustc_hash::FxHashMap;
use std::ops::Range;

const START_SHIFT: u32 = 16;
const INHERITED: u64 = 1 << 15;
/// The bits of a key that hold the size. With all of them set, the size is in a table.
const SIZE: u64 = INHERITED - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    /// The agent's number for its class.
    pub class: u32,
    /// The process's parent allocated it.
    pub inherited: bool,
}

impl Block {
    pub fn end(&self) -> u64 {
        self.start + self.size
    }

    /// An empty block still has an address of its own.
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size.max(1)
    }
}

/// Blocks are numbered in the order of their addresses. A pool's blocks lie inside the block that they were cut from.
#[derive(Default)]
pub struct Blocks {
    keys: Vec<u64>,
    classes: Vec<u32>,
    /// By start.
    large_sizes: FxHashMap<u64, u64>,
    /// The blocks that start in each page.
    pages: FxHashMap<u64, Range<u32>>,
    /// The blocks that have others inside, each with the position here of the one around it.
    outer: Vec<(u32, Option<usize>)>,
    end: u64,
}

impl Blocks {
    /// Ignores a block that does not start after the last one, as only an overwritten shadow gives.
    pub fn push(&mut self, block: Block) {
        let index = self.len();
        if let Some(last) = index.checked_sub(1) {
            let previous = self.get(last);
            if block.start <= previous.start {
                return;
            }
            if block.start < previous.end() {
                self.outer.push((last, self.outer_at(previous.start)));
            }
        }
        if block.size >= SIZE {
            self.large_sizes.insert(block.start, block.size);
        }
        self.keys.push(block.start << START_SHIFT | if block.inherited { INHERITED } else { 0 } | block.size.min(SIZE));
        self.classes.push(block.class);
        self.pages.entry(block.start / PAGE).or_insert(index..index).end = index + 1;
        self.end = self.end.max(block.end() + 1);
    }

    pub fn len(&self) -> u32 {
        self.keys.len() as u32
    }

    pub fn get(&self, index: u32) -> Block {
        let key = self.keys[index as usize];
        let start = key >> START_SHIFT;
        let size = if key & SIZE == SIZE { self.large_sizes[&start] } else { key & SIZE };
        Block { start, size, class: self.classes[index as usize], inherited: key & INHERITED != 0 }
    }

    pub fn iter(&self) -> impl Iterator<Item = Block> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// No address outside this is in a block.
    pub fn bounds(&self) -> Range<u64> {
        self.keys.first().map_or(0, |key| key >> START_SHIFT)..self.end
    }

    /// How many blocks start at or before an address.
    fn rank(&self, address: u64) -> u32 {
        let among = self.pages.get(&(address / PAGE)).cloned().unwrap_or(0..self.len());
        let keys = &self.keys[among.start as usize..among.end as usize];
        among.start + keys.partition_point(|key| key >> START_SHIFT <= address) as u32
    }

    fn outer_at(&self, address: u64) -> Option<usize> {
        let last = self.outer.partition_point(|&(index, _)| self.get(index).start <= address).checked_sub(1);
        std::iter::successors(last, |&position| self.outer[position].1)
            .find(|&position| self.get(self.outer[position].0).holds(address))
    }

    /// The innermost block that holds an address.
    pub fn find(&self, address: u64) -> Option<u32> {
        let last = self.rank(address).checked_sub(1)?;
        if self.get(last).holds(address) { Some(last) } else { Some(self.outer[self.outer_at(address)?].0) }
    }

    /// The block that a pool's block was cut from.
    pub fn around(&self, index: u32) -> Option<u32> {
        let (outer, parent) = self.outer[self.outer_at(self.get(index).start)?];
        if outer == index { Some(self.outer[parent?].0) } else { Some(outer) }
    }

    pub fn is_outer(&self, index: u32) -> bool {
        index + 1 < self.len() && self.get(index + 1).start < self.get(index).end()
    }

    /// A block's bytes, less those of the blocks inside it.
    pub fn own_parts(&self, index: u32) -> Vec<Range<u64>> {
        let block = self.get(index);
        self.gaps(block.start..block.end(), index + 1)
    }

    /// The parts of a range that are in no block.
    pub fn outside(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let around = std::iter::successors(self.find(range.start), |&index| self.around(index)).last();
        self.gaps(range.clone(), around.unwrap_or_else(|| self.rank(range.start)))
    }

    fn gaps(&self, Range { mut start, end }: Range<u64>, first: u32) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        for block in (first..self.len()).map(|index| self.get(index)).take_while(|block| block.start < end) {
            gaps.extend((start < block.start).then_some(start..block.start));
            start = start.max(block.end());
        }
        gaps.extend((start < end).then_some(start..end));
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(spans: &[(u64, u64)]) -> Blocks {
        let mut blocks = Blocks::default();
        spans.iter().for_each(|&(start, size)| blocks.push(Block { start, size, class: 0, inherited: false }));
        blocks
    }

    #[test]
    fn an_address_is_in_the_innermost_block() {
        let blocks =
            blocks(&[(0xff0, 0x20), (0x1020, 0), (0x2000, 1 << 30), (0x2100, 0x100), (0x2110, 8), (0x2300, 8)]);
        let found = [0xfef, 0x100f, 0x1010, 0x1020, 0x1021, 0x2110, 0x2118, 0x2200, 0x2300, 0x900_0000, 1 << 31];
        let expected = [None, Some(0), None, Some(1), None, Some(4), Some(3), Some(2), Some(5), Some(2), None];
        assert_eq!(found.map(|address| blocks.find(address)), expected);
        assert_eq!([1, 2, 3, 4, 5].map(|index| blocks.around(index)), [None, None, Some(2), Some(3), Some(2)]);
    }

    #[test]
    fn parts_leave_out_the_blocks_inside() {
        let blocks = blocks(&[(0x100, 0x100), (0x110, 0x10), (0x180, 0x10), (0x300, 0x10)]);
        assert_eq!(blocks.own_parts(0), [0x100..0x110, 0x120..0x180, 0x190..0x200]);
        assert_eq!(blocks.outside(0x118..0x400), [0x200..0x300, 0x310..0x400]);
    }
}
