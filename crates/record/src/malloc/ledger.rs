//! The ledger: every resident byte of a stopped process, by what it holds.

use super::glibc::{self, Chunks, FREE_HEADER, HEADER, Heap, LARGEST_FAST_CHUNK, Read, SMALLEST_CHUNK, Use};
use super::pages::Pages;
use memops_profile::malloc::{ArenaMemory, Held, Ledger, Slack};
use memops_wire::PAGE;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// A thread's stack lies just above an inaccessible mapping of at most this size.
const LARGEST_GUARD: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    /// The agent's number.
    pub class: u32,
}

#[derive(Default)]
pub struct Accounts {
    pub ledger: Ledger,
    pub arenas: BTreeMap<Option<u64>, ArenaMemory>,
    /// By the agent's class.
    pub held: FxHashMap<u32, Held>,
}

/// `blocks` are in the order of their starts, and `None` when no allocator was found.
pub fn take(mut pages: Pages, blocks: Option<&[Block]>, is_glibc: bool, read: Read) -> Accounts {
    let (mut accounts, mut slack) = (Accounts::default(), Slack::default());
    let resident = pages.areas.iter().filter(|area| area.resident != 0).map(|area| &area.mapping);
    let heaps = if is_glibc { glibc::heaps(resident, read) } else { Vec::new() };
    let (mut rest, mut live) = (blocks.unwrap_or_default(), 0);
    for heap in &heaps {
        let below = rest.split_off(..rest.partition_point(|block| block.start < heap.range.start)).unwrap_or_default();
        live += claim_blocks(&mut pages, below, Some((read, &mut slack)));
        let blocks = rest.split_off(..rest.partition_point(|block| block.start < heap.range.end)).unwrap_or_default();
        let memory = accounts.arenas.entry(heap.arena).or_default();
        Walk { pages: &mut pages, memory, held: &mut accounts.held, below: None, owed: Held::default() }
            .heap(heap, blocks, read);
    }
    live += claim_blocks(&mut pages, rest, is_glibc.then_some((read, &mut slack)));
    for memory in accounts.arenas.values() {
        live += memory.live;
        slack += memory.slack;
    }
    let requested = blocks.map(|blocks| outermost(blocks).map(|block| block.size).sum());
    accounts.ledger = Ledger { requested, live, slack: is_glibc.then_some(slack), ..unclaimed(&pages) };
    accounts
}

/// Leaves out the blocks of a pool that lies in a block itself.
fn outermost(blocks: &[Block]) -> impl Iterator<Item = &Block> {
    let mut end = 0;
    blocks.iter().filter(move |block| (block.start >= end).then(|| end = block.start + block.size).is_some())
}

/// Returns the resident bytes of blocks that lie in none of glibc's heaps. With glibc, also claims what surrounds them.
fn claim_blocks(pages: &mut Pages, blocks: &[Block], mut glibc: Option<(Read, &mut Slack)>) -> u64 {
    let mut live = 0;
    for block in outermost(blocks) {
        let end = block.start + block.size;
        live += pages.claim(block.start..end);
        if let Some((read, slack)) = &mut glibc
            && block.start % PAGE == HEADER
            && let Some(mapping) = glibc::own_mapping(block.start, *read)
        {
            slack.overhead += pages.claim(mapping.start..block.start) + pages.claim(end..mapping.end.max(end));
        }
    }
    live
}

fn unclaimed(pages: &Pages) -> Ledger {
    let (mut ledger, mut guard_end) = (Ledger::default(), 0);
    for area in &pages.areas {
        let mapping = &area.mapping;
        *match () {
            _ if mapping.inode != 0 => &mut ledger.files,
            _ if mapping.path.as_os_str() == "[stack]" || mapping.start == guard_end => &mut ledger.stacks,
            _ => &mut ledger.other,
        } += area.unclaimed;
        if mapping.inode == 0 && mapping.protection == 0 && mapping.end - mapping.start <= LARGEST_GUARD {
            guard_end = mapping.end;
        }
    }
    ledger
}

/// A walk up the chunks of one heap.
struct Walk<'a> {
    pages: &'a mut Pages,
    memory: &'a mut ArenaMemory,
    held: &'a mut FxHashMap<u32, Held>,
    /// The class of the nearest live block below, and whether it is counted in `held`.
    below: Option<(u32, bool)>,
    /// What the next live block keeps resident.
    owed: Held,
}

impl Walk<'_> {
    fn heap(&mut self, heap: &Heap, mut blocks: &[Block], read: Read) {
        self.pages.prepare(heap.range.clone());
        self.memory.heaps += 1;
        self.memory.mapped += heap.range.end - heap.range.start;
        self.memory.slack.overhead += self.pages.claim(heap.range.start..heap.first_chunk + 8);
        let (mut chunks, mut at) = (Chunks::new(heap, read), heap.first_chunk);
        // Free chunks that follow each other are one to `malloc_trim`. This is the start of the latest such run.
        let mut run = at;
        loop {
            let chunk = chunks.at(at);
            let end = chunk.map_or(at, |(end, _)| end);
            let count = blocks.iter().take_while(|block| block.start < end).count();
            let inside = blocks.split_off(..count).unwrap_or_default();
            match (chunk, inside.first()) {
                (Some((_, Use::Taken)), Some(block)) => {
                    self.free_run(run..at);
                    self.live_chunk(at..end, block);
                }
                (Some((_, Use::Top)), None) => return self.top(run..end, heap.arena.is_none(), blocks),
                (Some((_, Use::Taken)), None) if end - at > LARGEST_FAST_CHUNK => {
                    self.free_run(run..at);
                    self.memory.slack.cached += self.claim_chunk(at..end);
                }
                (Some(_), None) => {
                    at = end;
                    continue;
                }
                // Here is a fence, damage, or memory from the program's own `sbrk`. A live block has the next chunk.
                _ => {
                    self.free_run(run..at);
                    self.memory.live += claim_blocks(self.pages, inside, None);
                    let Some(next) = blocks.first() else { return self.settle() };
                    if next.start <= at + HEADER {
                        self.memory.live += claim_blocks(self.pages, blocks.split_off(..1).unwrap_or_default(), None);
                    }
                    at = blocks.first().map_or(heap.range.end, |next| (next.start - HEADER) / HEADER * HEADER).max(at);
                    run = at;
                    continue;
                }
            }
            (at, run) = (end, end);
        }
    }

    /// A chunk's first word belongs to the chunk before it.
    fn claim_chunk(&mut self, chunks: Range<u64>) -> u64 {
        self.pages.claim(chunks.start + 8..chunks.end + 8)
    }

    fn live_chunk(&mut self, chunk: Range<u64>, block: &Block) {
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

    /// `malloc_trim` cuts only the main arena's top. `above` is what lies beyond it, in memory that glibc has left.
    fn top(&mut self, top: Range<u64>, is_main: bool, above: &[Block]) {
        let cut = if is_main { (top.start + SMALLEST_CHUNK + 1).next_multiple_of(PAGE).min(top.end) } else { top.end };
        self.memory.slack.cached += self.pages.claim(top.start + 8..cut);
        self.memory.slack.trimmable += self.pages.claim(cut..top.end);
        self.memory.live += claim_blocks(self.pages, above, None);
        self.settle();
    }
}
