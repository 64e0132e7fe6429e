//! The translated blocks, the links between them, and their end when the program's code changes.
//!
//! A block is ended by unlinking it, never by overwriting it, so a thread that is inside it finishes it. Its memory is
//! reused only when the whole cache is emptied, which waits for every thread to leave.

use crate::arch::{self, Landing, Lookup};
use crate::mappings::{self, Mappings};
use crate::memory::HUGE_PAGE;
use crate::sync::{Guard, Mutex};
use crate::thread::{self, Thread};
use crate::{memory, modules, os, segment};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, fence};
use memops_wire::{CODE, HookKind};

pub static CACHE: Mutex<Cache> = Mutex::new(Cache {
    by_location: BTreeMap::new(),
    early: BTreeSet::new(),
    blocks: Vec::new(),
    branches: Vec::new(),
    marks: Vec::new(),
    cursors: [0; 2],
});

/// Rises when the cache is emptied.
static GENERATION: AtomicU32 = AtomicU32::new(0);

const NO_BRANCH: u32 = u32::MAX;

/// An address in the program, and whether it runs inside a hooked function, where nothing is counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub pc: u64,
    pub bare: bool,
}

pub struct Translation {
    /// Where an indirect branch arrives.
    pub check: u64,
    pub body: u64,
    /// The end of the program's code that it was made from.
    pub end: u64,
    /// It will come out better once it has run, and the dynamic linker has bound what it calls.
    pub is_early: bool,
}

struct Block {
    location: Location,
    translation: Translation,
    /// The latest branch that was linked to it.
    incoming: u32,
}

/// A direct branch out of a block.
pub struct Branch {
    end: u32,
    stub: u32,
    landing: Landing,
    linked: bool,
    /// The previous branch to the same block.
    sibling: u32,
}

impl Branch {
    pub fn new(end: u64, stub: u64, landing: Landing) -> Self {
        Self { end: (end - CODE) as u32, stub: (stub - CODE) as u32, landing, linked: false, sibling: NO_BRANCH }
    }
}

/// Where the translation of one instruction starts.
#[derive(Clone, Copy)]
pub struct Mark {
    pub code: u32,
    /// From the start of the block in the program.
    pub offset: u16,
    /// The translation has moved one of the program's registers.
    pub displaced: bool,
}

pub struct Cache {
    by_location: BTreeMap<Location, u32>,
    /// The blocks that have had their one early run.
    early: BTreeSet<Location>,
    /// In the order of their code, as are the marks.
    blocks: Vec<Block>,
    branches: Vec<Branch>,
    marks: Vec<Mark>,
    /// Where the next hot code goes, and the next cold code.
    cursors: [u64; 2],
}

/// The parts of the cache for hot and for cold code.
fn parts() -> [Range<u64>; 2] {
    let bytes = segment::config().code_bytes;
    [CODE + arch::LOOKUP_BYTES..CODE + bytes / 2, CODE + bytes / 2..CODE + bytes]
}

pub fn contains(address: u64) -> bool {
    (CODE..CODE + segment::config().code_bytes).contains(&address)
}

pub fn start() {
    memory::map_area(CODE, segment::config().code_bytes, os::PROT_EXEC);
    // A small program stays in the first of each part.
    parts().into_iter().for_each(|part| memory::expect_use((part.start + 1).next_multiple_of(HUGE_PAGE)..part.end));
    Lookup::start();
    CACHE.lock().cursors = parts().map(|part| part.start);
}

/// Says that the thread holds no address in the cache, so that emptying it need not wait for the thread.
pub fn leave(thread: &Thread) {
    thread.public().in_cache.store(false, Release);
}

pub fn enter(thread: &Thread) {
    thread.public().in_cache.swap(true, SeqCst);
}

/// The code to run for a location, with the branch that led there now linked to it. `None` where it cannot run.
pub fn find(thread: &Thread, location: Location, branch: Option<u32>) -> Option<u64> {
    let generation = GENERATION.load(Acquire);
    leave(thread);
    let mut cache = CACHE.lock();
    while cache.is_full() {
        cache = make_room(cache);
    }
    let index = cache.by_location.get(&location).copied().or_else(|| cache.translate(location));
    enter(thread);
    let Translation { check, is_early, .. } = cache.blocks[index? as usize].translation;
    match branch {
        _ if is_early && cache.early.insert(location) => cache.end(index?),
        Some(branch) if generation == GENERATION.load(Relaxed) => cache.link(branch, index?),
        Some(_) => {}
        None => Lookup::of(location).insert(check),
    }
    Some(arch::entry_of(check))
}

/// Ends every block, and empties the cache if no thread is in it. Otherwise it lets them have the lock for a moment.
fn make_room(mut cache: Guard<'static, Cache>) -> Guard<'static, Cache> {
    cache.invalidate(0..u64::MAX);
    fence(SeqCst);
    if thread::running().any(|thread| thread.in_cache.load(Acquire)) {
        drop(cache);
        os::yield_processor();
        return CACHE.lock();
    }
    GENERATION.fetch_add(1, Release);
    // SAFETY: no thread is in the cache, and none finds a way in without the lock.
    thread::all().for_each(|block| unsafe { block.returns.clear() });
    cache.blocks.clear();
    cache.branches.clear();
    cache.marks.clear();
    cache.cursors = parts().map(|part| part.start);
    cache
}

impl Cache {
    fn is_full(&self) -> bool {
        self.cursors.iter().zip(parts()).any(|(cursor, part)| cursor + arch::LARGEST_TRANSLATION > part.end)
    }

    fn block_at(&self, address: u64) -> usize {
        self.blocks.partition_point(|block| block.translation.check <= address) - 1
    }

    /// The instruction whose translation holds an address.
    pub fn origin(&self, address: u64) -> (Location, Mark) {
        let mark = self.marks[self.marks.partition_point(|mark| CODE + u64::from(mark.code) <= address) - 1];
        let start = self.blocks[self.block_at(address)].location;
        (Location { pc: start.pc + u64::from(mark.offset), ..start }, mark)
    }

    fn translate(&mut self, location: Location) -> Option<u32> {
        let mut mappings = mappings::ALL.lock();
        modules::identify(&mut mappings, location.pc);
        let source = source(&mappings, location)?;
        let translation = arch::translate(&source, &mut self.cursors, &mut self.marks, &mut self.branches)?;
        let index = self.blocks.len() as u32;
        self.blocks.push(Block { location, translation, incoming: NO_BRANCH });
        self.by_location.insert(location, index);
        Some(index)
    }

    fn link(&mut self, index: u32, block: u32) {
        let (branch, block) = (&mut self.branches[index as usize], &mut self.blocks[block as usize]);
        if !core::mem::replace(&mut branch.linked, true) {
            branch.sibling = core::mem::replace(&mut block.incoming, index);
            arch::patch(CODE + u64::from(branch.end), branch.landing.address(&block.translation));
        }
    }

    fn end(&mut self, index: u32) {
        let block = &mut self.blocks[index as usize];
        if self.by_location.get(&block.location) != Some(&index) {
            return;
        }
        self.by_location.remove(&block.location);
        Lookup::of(block.location).remove(block.translation.check);
        let mut next = block.incoming;
        while let Some(branch) = self.branches.get_mut(next as usize) {
            arch::patch(CODE + u64::from(branch.end), CODE + u64::from(branch.stub));
            branch.linked = false;
            next = branch.sibling;
        }
    }

    /// Ends the block whose hot code holds an address.
    pub fn end_block_at(&mut self, address: u64) {
        self.end(self.block_at(address) as u32);
    }

    /// Ends the blocks that were made from any of these addresses.
    pub fn invalidate(&mut self, range: Range<u64>) {
        let at = |pc| Location { pc, bare: false };
        let near = self.by_location.range(at(range.start.saturating_sub(arch::LARGEST_SOURCE))..at(range.end));
        let overlaps = |index: &u32| self.blocks[*index as usize].translation.end > range.start;
        let ended: Vec<u32> = near.map(|(_, index)| *index).filter(overlaps).collect();
        ended.into_iter().for_each(|index| self.end(index));
    }
}

fn source(mappings: &Mappings, Location { pc, bare }: Location) -> Option<arch::Source<'static>> {
    let (start, area) = mappings.at(pc).filter(|(_, area)| area.executable())?;
    // A block, and even one instruction, may run on into the next mapping.
    let next = mappings
        .at(area.end)
        .map(|(_, next)| next)
        .filter(|next| next.executable() && area.end - pc < arch::LARGEST_SOURCE);
    let end = next.map_or(area.end, |next| next.end);
    let applies = |hook: &crate::hooks::Hook| hook.kind == HookKind::Probe || bare == (hook.kind == HookKind::Escape);
    let mut hooks = mappings.hooks.range(pc..pc + arch::LARGEST_SOURCE).filter(|(_, hook)| applies(hook)).peekable();
    let hook = hooks.next_if(|(address, _)| **address == pc).map(|(_, hook)| *hook);
    let volatile = area.volatile() || next.is_some_and(|next| next.volatile());
    Some(arch::Source {
        pc,
        // SAFETY: the range is mapped, and stays so while the caller holds the mappings.
        bytes: unsafe { core::slice::from_raw_parts(start as *const u8, (end - start) as usize) },
        start,
        stop: hooks.next().map_or(area.end, |(address, _)| *address),
        hook,
        module: area.module().map_or(0, |module| module.number),
        linker_tables: area.module().map(|module| module.layout.linker_tables).unwrap_or_default(),
        bare,
        volatile,
        settled: area.module().is_some() && !volatile,
    })
}
