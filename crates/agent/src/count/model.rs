//! The modelled caches: a first level for each thread, and a last level for the process.
//!
//! Translated code only marks a line as used, so the first level replaces by the clock algorithm, which comes close to
//! least-recently-used. The last level sees each first-level miss, and keeps each set in the order of use.

use super::Filter;
use crate::{memory, segment};
use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};
use memops_wire::Counts;

pub const LINE_SHIFT: u32 = 6;
const EMPTY: u64 = u64::MAX;

/// The address of the last level's tags. Threads update them without a lock, and a race costs at worst one miss.
static LAST_LEVEL: AtomicU64 = AtomicU64::new(0);

pub fn start() {
    let config = segment::config();
    if super::models_cache() {
        LAST_LEVEL.store(memory::map(u64::from(config.ll_sets) * u64::from(config.ll_ways) * 4), Relaxed);
    }
}

/// The set of a line, and what tells it from the set's other lines.
#[inline]
fn split(line: u64, sets: u32) -> (usize, u64) {
    let sets = u64::from(sets);
    let (set, tag) =
        if sets.is_power_of_two() { (line & (sets - 1), line >> sets.ilog2()) } else { (line % sets, line / sets) };
    (set as usize, tag)
}

pub struct L1 {
    lines: Vec<u64>,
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

    #[inline]
    pub fn touch(&mut self, line: u64, filter: &Filter, counts: &mut Counts) {
        let (set, _) = split(line, self.hands.len() as u32);
        let lines = &mut self.lines[set * self.ways..][..self.ways];
        if lines.iter().fold(false, |found, &cached| found | (cached == line)) {
            return filter.entry(line).used.store(1, Relaxed);
        }
        let mut hand = self.hands[set] as usize;
        let victim = loop {
            let way = hand;
            hand = if hand + 1 == lines.len() { 0 } else { hand + 1 };
            let used = &filter.entry(lines[way]).used;
            if used.load(Relaxed) == 0 {
                break way;
            }
            used.store(0, Relaxed);
        };
        self.hands[set] = hand as u32;
        filter.drop_line(core::mem::replace(&mut lines[victim], line));
        filter.entry(line).used.store(0, Relaxed);
        counts.l1_misses += 1;
        counts.ll_misses += u64::from(!touch_last_level(line));
    }
}

/// Returns whether the line was there.
#[inline]
fn touch_last_level(line: u64) -> bool {
    let config = segment::config();
    let (set, tag) = split(line, config.ll_sets);
    let (tag, ways) = ((tag as u32).wrapping_add(1), config.ll_ways as usize);
    // SAFETY: `start` mapped this many sets, for good.
    let tags =
        unsafe { core::slice::from_raw_parts((LAST_LEVEL.load(Relaxed) as *const AtomicU32).add(set * ways), ways) };
    // A line near the front is in no danger, and leaving it keeps threads from fighting over the set.
    if tags[..ways.div_ceil(4)].iter().any(|cached| cached.load(Relaxed) == tag) {
        return true;
    }
    let mut moving = tag;
    tags.iter().any(|cached| {
        let displaced = cached.load(Relaxed);
        cached.store(core::mem::replace(&mut moving, displaced), Relaxed);
        displaced == tag
    })
}
