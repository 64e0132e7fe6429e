//! Live blocks, which the shadow alone records.
//!
//! A pool's block may lie inside another object. It covers that object's shadow while it lives, and a side table
//! remembers what to put back.

use super::classes;
use crate::code_cache::CACHE;
use crate::count::{self, spans};
use crate::sync::Mutex;
use crate::{segment, shadow, sharing};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use memops_wire::shadow::{GRANULE, MARK_GENERATION_SHIFT, MARK_SIZE, SMALL};
use memops_wire::{self as wire, Loss, PAGE};

/// By start, then by a number that grows inwards.
pub static NESTED: Mutex<BTreeMap<(u64, u32), Nested>> = Mutex::new(BTreeMap::new());
static ANY_NESTED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Default)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub class: u32,
    /// The process's parent allocated it.
    pub inherited: bool,
}

/// Who told of a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Hook,
    /// A client request, with the address of its pool or zero.
    Request(u64),
}

pub struct Nested {
    source: Source,
    outer_value: u32,
    outer_mark: u16,
}

impl Block {
    /// An empty block still has an address of its own.
    fn bytes(&self) -> Range<u64> {
        self.start..self.start + self.size.max(1)
    }
}

#[inline(always)]
pub fn any_nested() -> bool {
    ANY_NESTED.load(Relaxed)
}

fn generation() -> u16 {
    (segment::header().generation.load(Relaxed) << MARK_GENERATION_SHIFT) as u16
}

#[inline]
fn fill(leaf: &shadow::Leaf, bytes: Range<u64>, value: u32) {
    if bytes.start / PAGE == (bytes.end - 1) / PAGE { leaf.fill(bytes, value) } else { shadow::fill(bytes, value) }
}

/// Returns false when there is no room to record the block.
#[inline]
pub fn insert(block: &Block, source: Source) -> bool {
    let (value, size_mark) = if block.size <= wire::SMALL_BYTES && block.start.is_multiple_of(GRANULE) {
        (shadow::small_value(block.class, block.start), block.size as u16 + 1)
    } else if let Some(value) = shadow::object_extent(block.class, block.start, block.size) {
        (value, MARK_SIZE)
    } else {
        segment::report(Loss::Blocks);
        return false;
    };
    let leaf = shadow::own_leaf(block.start);
    let outer = leaf.value(block.start);
    if outer != 0 || source != Source::Hook {
        nest(block, source, leaf);
    }
    // The first page keeps a leaf of its own, which holds the mark.
    let second_page = block.bytes().end.min((block.start / PAGE + 1) * PAGE);
    leaf.fill(block.start..second_page, value);
    if second_page < block.bytes().end {
        shadow::fill(second_page..block.bytes().end, value);
    }
    leaf.set_mark(block.start, size_mark | generation());
    if value & SMALL == 0 || (outer != 0 && outer & SMALL == 0) {
        shadow::forget(block.bytes());
    }
    true
}

#[cold]
fn nest(block: &Block, source: Source, leaf: &shadow::Leaf) {
    let (value, last) = (leaf.value(block.start), block.bytes().end - 1);
    let inside = shadow::leaf(last).value(last) == value;
    let (outer_value, outer_mark) = if inside { (value, leaf.mark(block.start)) } else { (0, 0) };
    if !ANY_NESTED.swap(true, Relaxed) {
        // No code may count groups any more.
        CACHE.lock().invalidate(0..u64::MAX);
    }
    let mut nested = NESTED.lock();
    let depth = nested.range((block.start, 0)..(block.start + 1, 0)).next_back().map_or(0, |((_, depth), _)| depth + 1);
    nested.insert((block.start, depth), Nested { source, outer_value, outer_mark });
    count::NEEDS_AGENT.store(true, Relaxed);
    spans::forget(block.bytes());
}

/// Starts to fetch what the end of a block changes.
#[inline(always)]
pub fn prefetch(start: u64) {
    shadow::leaf(start).prefetch(start);
    sharing::lives::prefetch(start);
}

/// The innermost block that starts at an address.
#[inline]
pub fn find(start: u64) -> Option<Block> {
    let leaf = shadow::leaf(start);
    let (mark, value) = (leaf.mark(start), leaf.value(start));
    let cell = shadow::cell(value, start);
    if mark == 0 || !cell.is_multiple_of(1 << wire::OFFSET_BITS) {
        return None;
    }
    let class = wire::class_of(cell);
    let (size, class) = match mark & MARK_SIZE {
        MARK_SIZE => (shadow::extent(value).size, classes::counted_as(class)),
        size => (u64::from(size) - 1, class),
    };
    Some(Block { start, size, class, inherited: mark & !MARK_SIZE != generation() })
}

#[inline]
fn erase(block: &Block, value: u32, mark: u16) {
    let leaf = shadow::leaf(block.start);
    let own = leaf.value(block.start);
    leaf.set_mark(block.start, mark);
    sharing::lives::end(block.start);
    if own & SMALL != 0 {
        fill(leaf, block.bytes(), value);
        return spans::forget_object(block.bytes());
    }
    let second_page = block.bytes().end.min((block.start / PAGE + 1) * PAGE);
    leaf.fill(block.start..second_page, value);
    shadow::fill(second_page..block.bytes().end, value);
    shadow::forget(block.bytes());
    shadow::free_extent(own);
}

/// Removes the block that `source` put at an address. The blocks inside it end too, and go to `ended`.
#[inline]
pub fn remove(start: u64, source: Source, ended: impl FnMut(&Block)) -> Option<Block> {
    if ANY_NESTED.load(Relaxed) {
        return remove_among_nested(start, source, ended);
    }
    find(start).filter(|_| source == Source::Hook).inspect(|block| erase(block, 0, 0))
}

#[cold]
fn remove_among_nested(start: u64, source: Source, mut ended: impl FnMut(&Block)) -> Option<Block> {
    let mut nested = NESTED.lock();
    let here = (start, 0)..(start.checked_add(1)?, 0);
    let own = nested.range(here).rev().find(|(_, entry)| entry.source == source).map(|(key, _)| *key);
    if own.is_none() && source != Source::Hook {
        return None;
    }
    let inside = own.map_or((start, 0), |(start, depth)| (start, depth + 1));
    end_nested(&mut nested, inside..(start + 1, 0), |_, _| true, &mut ended);
    let block = find(start)?;
    end_nested(&mut nested, inside..(block.bytes().end, 0), |_, _| true, &mut ended);
    let outer = own.and_then(|key| nested.remove(&key));
    erase(&block, outer.as_ref().map_or(0, |outer| outer.outer_value), outer.map_or(0, |outer| outer.outer_mark));
    Some(block)
}

fn end_nested(
    nested: &mut BTreeMap<(u64, u32), Nested>,
    keys: Range<(u64, u32)>,
    chosen: impl Fn(u64, Source) -> bool,
    ended: &mut impl FnMut(&Block),
) {
    let gone: Vec<_> = nested.extract_if(keys, |(start, _), entry| chosen(*start, entry.source)).collect();
    for ((start, _), entry) in gone.into_iter().rev() {
        if let Some(block) = find(start) {
            erase(&block, entry.outer_value, entry.outer_mark);
            ended(&block);
        }
    }
}

/// Ends the pools' blocks that start in a range and that `chosen` picks by start and source.
pub fn remove_nested(range: Range<u64>, chosen: impl Fn(u64, Source) -> bool, mut ended: impl FnMut(&Block)) {
    if ANY_NESTED.load(Relaxed) {
        end_nested(&mut NESTED.lock(), (range.start, 0)..(range.end, 0), chosen, &mut ended);
    }
}

/// Follows a pool whose own address has changed.
pub fn rename_pool(old: u64, new: u64) {
    for entry in NESTED.lock().values_mut().filter(|entry| entry.source == Source::Request(old)) {
        entry.source = Source::Request(new);
    }
}
