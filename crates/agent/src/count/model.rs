//! The modelled caches: a first level for each thread, and a last level for the process.
//!
//! Translated code only marks a line as used, so the first level replaces by the clock algorithm, which comes close to
//! least-recently-used. The last level sees each first-level miss, and keeps each set in the order of use. Both know
//! a line by part of its address, so that a set fits two vector registers.

use super::Filter;
use crate::{arch, memory, segment};
use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU16, AtomicU64};
use memops_wire::Counts;

pub const LINE_SHIFT: u32 = 6;
const EMPTY: u32 = u32::MAX;

/// The address of the last level's tags. Threads update them without a lock, and a race costs at worst one miss.
static LAST_LEVEL: AtomicU64 = AtomicU64::new(0);

pub fn start() {
    let config = segment::config();
    if super::models_cache() {
        LAST_LEVEL.store(memory::map(u64::from(config.ll_sets) * u64::from(config.ll_ways) * 2), Relaxed);
    }
}

#[inline(always)]
fn set_of(line: u64, sets: u32) -> usize {
    #[cold]
    fn remainder(line: u64, sets: u64) -> u64 {
        line % sets
    }
    let sets = u64::from(sets);
    (if sets & (sets - 1) == 0 { line & (sets - 1) } else { remainder(line, sets) }) as usize
}

pub struct L1 {
    lines: Vec<u32>,
    hands: Vec<u32>,
    ways: usize,
}

impl L1 {
    pub fn new() -> Self {
        let (sets, ways) = (segment::config().l1_sets as usize, segment::config().l1_ways as usize);
        Self { lines: vec![EMPTY; sets * ways], hands: vec![0; sets], ways }
    }

    pub fn clear(&mut self) {
        self.lines.fill(EMPTY);
    }

    /// Whether two neighbouring lines are sure to fit together.
    pub fn holds_two(&self) -> bool {
        self.hands.len() != 1
    }

    /// Returns whether the line missed.
    #[inline(always)]
    pub fn touch(&mut self, line: u64, filter: &Filter, counts_down: bool, counts: &mut Counts) -> bool {
        let set = set_of(line, self.hands.len() as u32);
        let lines = &mut self.lines[set * self.ways..][..self.ways];
        let found = match <&[u32; 8]>::try_from(&*lines) {
            Ok(lines) => arch::contains(lines, line as u32),
            Err(_) => lines.contains(&(line as u32)),
        };
        if found {
            filter.entry(line).note_use(counts_down);
            return false;
        }
        counts.l1_misses += 1;
        counts.ll_misses += u64::from(!touch_last_level(line));
        let mut hand = self.hands[set] as usize;
        let victim = loop {
            let way = hand;
            hand = if hand + 1 == lines.len() { 0 } else { hand + 1 };
            if !filter.entry(lines[way].into()).take_use(counts_down) {
                break way;
            }
        };
        self.hands[set] = hand as u32;
        // Another line may have the entry by now. It is then found here again, with no miss.
        filter.empty(core::mem::replace(&mut lines[victim], line as u32).into());
        filter.entry(line).take_use(counts_down);
        true
    }
}

/// Returns whether the line was there.
#[inline(always)]
fn touch_last_level(line: u64) -> bool {
    let config = segment::config();
    let (set, ways) = (set_of(line, config.ll_sets), config.ll_ways as usize);
    // Lines that lie near each other always differ in this, and others but for one time in 65,536.
    let high = line >> config.ll_sets.trailing_zeros();
    let tag = ((high ^ high >> 16) as u16).max(1);
    // SAFETY: `start` mapped this many sets, for good.
    let tags =
        unsafe { core::slice::from_raw_parts((LAST_LEVEL.load(Relaxed) as *const AtomicU16).add(set * ways), ways) };
    if let Ok(tags) = tags.try_into() {
        return arch::move_to_front(tags, tag);
    }
    let mut moving = tag;
    tags.iter().any(|cached| {
        let displaced = cached.load(Relaxed);
        cached.store(core::mem::replace(&mut moving, displaced), Relaxed);
        displaced == tag
    })
}
