//! The ledger: every resident byte of a stopped process, by what it holds.

use super::glibc::{self, HEADER, Read};
use super::pages::Pages;
use super::walk::Walk;
use crate::stopped::{Block, Blocks};
use memops_profile::malloc::{ArenaMemory, Held, Ledger, Slack};
use memops_wire::PAGE;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::iter::Peekable;

/// A thread's stack lies just above an inaccessible mapping of at most this size.
const LARGEST_GUARD: u64 = 64 << 10;

#[derive(Default)]
pub struct Accounts {
    pub ledger: Ledger,
    pub arenas: BTreeMap<Option<u64>, ArenaMemory>,
    /// By the agent's class.
    pub held: FxHashMap<u32, Held>,
}

/// The live blocks that are not yet accounted for, in the order of their addresses.
pub type Remaining<'a> = Peekable<Box<dyn Iterator<Item = Block> + 'a>>;

/// `blocks` is `None` when no allocator was found.
pub fn take(mut pages: Pages, blocks: Option<&Blocks>, is_glibc: bool, read: Read) -> Accounts {
    let (mut accounts, mut slack, mut live) = (Accounts::default(), Slack::default(), 0);
    let resident = pages.areas.iter().filter(|area| area.resident != 0).map(|area| &area.mapping);
    let heaps = if is_glibc { glibc::heaps(resident, read) } else { Vec::new() };
    let mut remaining = outermost(blocks);
    for heap in heaps.iter().map(Some).chain([None]) {
        while let Some(block) = remaining.next_if(|block| heap.is_none_or(|heap| block.start < heap.range.start)) {
            let mapping = (is_glibc && block.start % PAGE == HEADER).then(|| glibc::own_mapping(block.start, read));
            let Some(mapping) = mapping.flatten().filter(|mapping| mapping.end >= block.end()) else {
                live += pages.claim(block.start..block.end());
                continue;
            };
            // More than a page is left when the block is the first of a pool, and the mapping is the pool.
            let end = if mapping.end - block.end() > 2 * PAGE { mapping.end } else { block.end() };
            while remaining.next_if(|inner| inner.start < end).is_some() {}
            live += pages.claim(block.start..end);
            slack.overhead += pages.claim(mapping.start..block.start) + pages.claim(end..mapping.end);
        }
        if let Some(heap) = heap {
            let memory = accounts.arenas.entry(heap.arena).or_default();
            Walk::new(&mut pages, memory, &mut accounts.held).heap(heap, &mut remaining, read);
        }
    }
    for memory in accounts.arenas.values() {
        live += memory.live;
        slack += memory.slack;
    }
    let requested = blocks.map(|_| outermost(blocks).map(|block| block.size).sum());
    accounts.ledger = Ledger { requested, live, slack: is_glibc.then_some(slack), ..unclaimed(&pages) };
    accounts
}

/// Leaves out the blocks of a pool that lies in a block itself.
fn outermost(blocks: Option<&Blocks>) -> Remaining<'_> {
    let mut end = 0;
    let is_outer = move |block: &Block| (block.start >= end).then(|| end = block.end()).is_some();
    let blocks: Box<dyn Iterator<Item = Block>> = Box::new(blocks.into_iter().flat_map(Blocks::iter).filter(is_outer));
    blocks.peekable()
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
