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

pub const LINE_SHIFT: u32 = 6;
const EMPTY: u32 = u32::MAX;

const USUAL_SETS: usize = 64;
const USUAL_WAYS: usize = 8;
const USUAL_LAST_WAYS: usize = 16;

/// The address of the last level's tags. Threads update them without a lock, and a race costs at worst one miss.
static LAST_LEVEL: AtomicU64 = AtomicU64::new(0);

pub fn start() {
    let config = segment::config();
    if super::models_cache() {
        LAST_LEVEL.store(memory::map(u64::from(config.ll_sets) * u64::from(config.ll_ways) * 2), Relaxed);
    }
}

/// Whether the geometry is one that the model has quicker code for, which the methods below call `USUAL`.
pub fn is_usual() -> bool {
    let config = segment::config();
    [config.l1_sets, config.l1_ways, config.ll_ways].map(|count| count as usize)
        == [USUAL_SETS, USUAL_WAYS, USUAL_LAST_WAYS]
        && config.ll_sets.is_power_of_two()
}

#[inline(always)]
fn set_of<const USUAL: bool>(line: u64, sets: u32) -> usize {
    let sets = u64::from(sets);
    (if USUAL || sets.is_power_of_two() { line & (sets - 1) } else { line % sets }) as usize
}

pub struct L1 {
    /// Each set's lines, and then its hand.
    sets: Vec<u32>,
    /// Their address, for translated code.
    pub address: u64,
    ways: usize,
}

impl L1 {
    pub fn new() -> Self {
        let (sets, ways) = (segment::config().l1_sets as usize, segment::config().l1_ways as usize);
        let mut sets = vec![0; sets * (ways + 1)];
        let mut new = Self { address: sets.as_mut_ptr() as u64, sets, ways };
        new.clear();
        new
    }

    pub fn clear(&mut self) {
        self.sets.chunks_mut(self.ways + 1).for_each(|set| set[..self.ways].fill(EMPTY));
    }

    pub fn copy(&mut self, from: &Clock) {
        for ((set, lines), &hand) in self.sets.chunks_mut(USUAL_WAYS + 1).zip(&from.lines).zip(&from.hands) {
            set[..USUAL_WAYS].copy_from_slice(lines);
            set[USUAL_WAYS] = u32::from(hand) % USUAL_WAYS as u32;
        }
    }

    /// Whether two neighbouring lines are sure to fit together.
    pub fn holds_two(&self) -> bool {
        segment::config().l1_sets != 1
    }

    /// Returns whether the line missed.
    #[inline(always)]
    pub fn touch<const USUAL: bool>(&mut self, line: u64, filter: &Filter, counts_down: bool) -> bool {
        let (sets, ways) = if USUAL { (USUAL_SETS as u32, USUAL_WAYS) } else { (segment::config().l1_sets, self.ways) };
        let set = &mut self.sets[set_of::<USUAL>(line, sets) * (ways + 1)..][..=ways];
        let (hand, lines) = set.split_last_mut().expect("a set has a hand");
        let found = match <&[u32; USUAL_WAYS]>::try_from(&*lines) {
            Ok(lines) => arch::position(lines, line as u32).is_some(),
            Err(_) => lines.contains(&(line as u32)),
        };
        if found {
            filter.entry(line).note_use(counts_down);
            return false;
        }
        let mut way = *hand as usize;
        let next = |way: usize| {
            if USUAL {
                (way + 1) % ways
            } else if way + 1 == ways {
                0
            } else {
                way + 1
            }
        };
        while filter.entry(lines[way].into()).take_use(counts_down) {
            way = next(way);
        }
        *hand = next(way) as u32;
        // Another line may have the entry by now. It is then found here again, with no miss.
        filter.empty(core::mem::replace(&mut lines[way], line as u32).into());
        filter.entry(line).take_use(counts_down);
        true
    }
}

/// The first level while the [log](super::log) is on. It has the usual geometry and replaces as [`L1`] does, but a
/// line's use is noted by its *slot*, so that the hand finds its way with no branch.
#[repr(C, align(64))]
pub struct Clock {
    lines: [[u32; USUAL_WAYS]; USUAL_SETS],
    /// All ones for a line that has been used since the hand passed it.
    used: [[u8; USUAL_WAYS]; USUAL_SETS],
    hands: [u8; USUAL_SETS],
}

impl Clock {
    pub const EMPTY: Self = Self { lines: [[EMPTY; _]; _], used: [[0; _]; _], hands: [0; _] };

    #[inline(always)]
    pub fn note_use(&mut self, slot: u64) {
        // SAFETY: slots come from `touch`.
        *unsafe { self.used.as_flattened_mut().get_unchecked_mut(slot as usize) } = u8::MAX;
    }

    /// Returns the line's slot, and whether it missed.
    #[inline(always)]
    pub fn touch(&mut self, line: u64, filter: &Filter) -> (u64, bool) {
        let set = line as usize % USUAL_SETS;
        let (lines, slot) = (&mut self.lines[set], |way: usize| (set * USUAL_WAYS + way) as u64);
        if let Some(way) = arch::position(lines, line as u32) {
            self.note_use(slot(way));
            return (slot(way), false);
        }
        let hand = u32::from(self.hands[set]) * u8::BITS;
        let ahead = u64::from_le_bytes(self.used[set]).rotate_right(hand);
        let way = ((hand + ahead.trailing_ones()) / u8::BITS) as usize % USUAL_WAYS;
        let passed = ahead & !ahead.wrapping_add(1);
        (self.used[set], self.hands[set]) = ((ahead ^ passed).rotate_left(hand).to_le_bytes(), way as u8 + 1);
        filter.empty(core::mem::replace(&mut lines[way], line as u32).into());
        (slot(way), true)
    }
}

/// A line's place in the last level.
pub struct LastLevel {
    set: &'static [AtomicU16],
    tag: u16,
}

impl LastLevel {
    /// The set is seldom in the processor's own first level, so this starts to fetch it.
    #[inline(always)]
    pub fn of<const USUAL: bool>(line: u64) -> Self {
        let config = segment::config();
        let ways = if USUAL { USUAL_LAST_WAYS } else { config.ll_ways as usize };
        let first =
            (LAST_LEVEL.load(Relaxed) as *const AtomicU16).wrapping_add(set_of::<USUAL>(line, config.ll_sets) * ways);
        arch::prefetch(first as u64);
        // Lines that lie near each other always differ in this, and others but for one time in 65,536.
        let high = line >> config.ll_sets.trailing_zeros();
        // SAFETY: `start` mapped this many sets, for good.
        Self { set: unsafe { core::slice::from_raw_parts(first, ways) }, tag: ((high ^ high >> 16) as u16).max(1) }
    }

    /// Returns whether the line missed.
    #[inline(always)]
    pub fn touch(self) -> bool {
        if let Ok(set) = self.set.try_into() {
            return !arch::move_to_front(set, self.tag);
        }
        let mut moving = self.tag;
        self.set.iter().all(|cached| {
            let displaced = cached.load(Relaxed);
            cached.store(core::mem::replace(&mut moving, displaced), Relaxed);
            displaced != self.tag
        })
    }
}
