//! A walk up the chunks of one of glibc's heaps, which tells live from free and finds who keeps the free resident.

use super::glibc::{Chunks, FREE_HEADER, HEADER, Heap, LARGEST_FAST_CHUNK, Read, SMALLEST_CHUNK, Use};
use super::ledger::Remaining;
use super::pages::Pages;
use crate::stopped::Block;
use memops_profile::malloc::{ArenaMemory, Held, Slack};
use memops_wire::PAGE;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub struct Walk<'a> {
    pages: &'a mut Pages,
    memory: &'a mut ArenaMemory,
    held: &'a mut FxHashMap<u32, Held>,
    /// The class of the nearest live block below, and whether it is counted in `held`.
    below: Option<(u32, bool)>,
    /// What the next live block keeps resident.
    owed: Held,
}

impl<'a> Walk<'a> {
    pub fn new(pages: &'a mut Pages, memory: &'a mut ArenaMemory, held: &'a mut FxHashMap<u32, Held>) -> Self {
        Self { pages, memory, held, below: None, owed: Held::default() }
    }

    pub fn heap(mut self, heap: &Heap, blocks: &mut Remaining, read: Read) {
        self.pages.prepare(heap.range.clone());
        self.memory.heaps += 1;
        self.memory.mapped += heap.range.end - heap.range.start;
        self.memory.slack.overhead += self.pages.claim(heap.range.start..heap.first_chunk + 8);
        let mut chunks = Chunks::new(heap, read);
        let mut reached = self.chain(heap, &mut chunks, heap.first_chunk, blocks);
        // A chain ends at a fence, at damage, or at memory from the program's own `sbrk`. A live block starts the next.
        while let Some(&block) = blocks.peek().filter(|block| block.start < heap.range.end) {
            if block.start >= reached + HEADER && block.start.is_multiple_of(HEADER) {
                reached = self.chain(heap, &mut chunks, block.start - HEADER, blocks);
            }
            if blocks.next_if_eq(&block).is_some() {
                self.memory.live += self.pages.claim(block.start..block.end());
            }
        }
        self.settle();
    }

    /// Accounts for the chunks that follow each other from an address on, and returns their end.
    fn chain(&mut self, heap: &Heap, chunks: &mut Chunks, mut at: u64, blocks: &mut Remaining) -> u64 {
        // Free chunks that follow each other are one to `malloc_trim`. This is the start of the latest such run.
        let mut run = at;
        while let Some((end, usage)) = chunks.at(at) {
            match (usage, blocks.peek().copied().filter(|block| block.start < end)) {
                (Use::Taken, Some(block)) => {
                    self.free_run(run..at);
                    self.live_chunk(at..end, block);
                    while blocks.next_if(|block| block.start < end).is_some() {}
                    run = end;
                }
                (_, Some(_)) => break,
                (Use::Top, None) => {
                    self.top(run..end, heap.arena.is_none());
                    return end;
                }
                (Use::Taken, None) if end - at > LARGEST_FAST_CHUNK => {
                    self.free_run(run..at);
                    self.memory.slack.cached += self.claim_chunk(at..end);
                    run = end;
                }
                (Use::Taken | Use::Free, None) => {}
            }
            at = end;
        }
        self.free_run(run..at);
        at
    }

    /// A chunk's first word belongs to the chunk before it.
    fn claim_chunk(&mut self, chunks: Range<u64>) -> u64 {
        self.pages.claim(chunks.start + 8..chunks.end + 8)
    }

    fn live_chunk(&mut self, chunk: Range<u64>, block: Block) {
        let (start, usable) = (chunk.start + HEADER, chunk.end - chunk.start - 8);
        // More than padding is left when the block is the first of a pool, and the chunk is the pool.
        let size = if block.size + 2 * SMALLEST_CHUNK < usable { usable } else { block.size.min(usable) };
        self.memory.live += self.pages.claim(start..start + size);
        self.memory.slack.overhead +=
            self.pages.claim(start - 8..start) + self.pages.claim(start + size..chunk.end + 8);
        self.below = Some((block.class, false));
        let owed = std::mem::take(&mut self.owed);
        self.charge_below(owed);
    }

    fn charge_below(&mut self, amount: Held) {
        match &mut self.below {
            _ if amount.bytes() == 0 => {}
            Some((class, counted)) => {
                let blocks = (!std::mem::replace(counted, true)).into();
                *self.held.entry(*class).or_default() += Held { blocks, ..amount };
            }
            None => self.owed += amount,
        }
    }

    /// With no live block above them, the last partly used pages go to the one below.
    fn settle(&mut self) {
        let pinned = std::mem::take(&mut self.owed).pinned;
        self.charge_below(Held { pinned, ..Held::default() });
    }

    fn free_run(&mut self, run: Range<u64>) {
        if run.is_empty() {
            return;
        }
        let (start, end) = (run.start + 8, run.end + 8);
        let mut whole = (run.start + FREE_HEADER).next_multiple_of(PAGE)..run.end / PAGE * PAGE;
        if whole.is_empty() {
            let middle = if whole.end > start { whole.end } else { start.midpoint(end) };
            whole = middle..middle;
        }
        let [head, trimmable, tail] =
            [start..whole.start, whole.clone(), whole.end..end].map(|part| self.pages.claim(part));
        self.memory.slack += Slack { trimmable, pinned: head + tail, ..Slack::default() };
        self.charge_below(Held { pinned: head, ..Held::default() });
        self.owed += Held { blocks: 0, pinned: tail, trimmable };
    }

    /// `malloc_trim` cuts only the main arena's top.
    fn top(&mut self, top: Range<u64>, is_main: bool) {
        let cut = if is_main { (top.start + SMALLEST_CHUNK + 1).next_multiple_of(PAGE).min(top.end) } else { top.end };
        self.memory.slack.cached += self.pages.claim(top.start + 8..cut);
        self.memory.slack.trimmable += self.pages.claim(cut..top.end);
    }
}
