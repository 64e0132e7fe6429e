//! The log, through which a young process with one thread counts.
//!
//! Inline counting pays only for code that runs long: a site has to warm up, its block is translated several times, and
//! it waits for each counter to come from memory. So at first a site only appends its address to the log, which goes to
//! the recorder in [batches](super::batch). New code adds to a budget of accesses. When that is spent, or a second thread
//! starts, or a request needs the agent's own counters, the log ends and all code is translated again. `light` mode has
//! no budget, since its sites [leave the log](super::heat::wants) one by one.

use super::{Access, batch};
use crate::code_cache::CACHE;
use crate::segment;
use crate::thread::{self, Thread};
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use memops_wire::{Counts, Relayed, Ring, Slot};

const LINE: u64 = 1 << super::LINE_SHIFT;
/// Translated code has the log drained at this many entries. It looks once in a block.
const BATCH: usize = 448;
pub const MOST_ENTRIES: usize = Ring::SPARE;
const _: () = assert!(BATCH + crate::arch::MOST_INSTRUCTIONS <= MOST_ENTRIES);
const MOST_PER_SITE: i64 = 2000;

static ON: AtomicBool = AtomicBool::new(false);
static BUDGET: AtomicI64 = AtomicI64::new(0);
/// Only one thread runs while the log is on.
static mut ENTRIES: [Entry; MOST_ENTRIES] = [Entry { address: 0, word: Word(0) }; _];
/// The address of the next entry.
pub static CURSOR: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Entry {
    pub address: u64,
    pub word: Word,
}

/// An access. From the top: a byte for its misses in each level, two for its width if that varies, three for
/// its site, and one for the number of offsets in a line at which it is sure to fit. Translated code has the low 31 bits.
#[derive(Clone, Copy)]
pub struct Word(pub u64);

impl Word {
    const LONGEST: u64 = u64::MAX >> Slot::WIDTH_SHIFT;
    pub const MOST_LINES: usize = Self::LONGEST.div_ceil(LINE) as usize + 1;

    /// `None` for an access that is too long.
    pub fn of(access: Access, bytes: u64) -> Option<Self> {
        let width = match access.width {
            0 if bytes <= Self::LONGEST => bytes << 32,
            1.. if bytes <= LINE => LINE + 1 - bytes,
            _ => return None,
        };
        Some(Self(u64::from(access.site) << 8 | width))
    }

    /// With no misses.
    #[inline(always)]
    pub fn at(self, cell: u64) -> Relayed {
        const { assert!(LINE < Relayed::MISSED as u64) };
        Relayed { cell, tag: self.0 as u32 }
    }

    #[inline(always)]
    pub fn site(self) -> u32 {
        self.0 as u32 >> 8
    }

    #[inline(always)]
    pub fn room_in_line(self) -> u64 {
        (self.0 as u8).into()
    }

    #[inline(always)]
    pub fn varying_bytes(self) -> u64 {
        ((self.0 >> 32) as u16).into()
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        self.varying_bytes() + u64::from(self.access().width)
    }

    /// Without its direction, which no counter needs.
    #[inline(always)]
    pub fn access(self) -> Access {
        let width = if self.room_in_line() == 0 { 0 } else { LINE + 1 - self.room_in_line() };
        Access { site: self.site(), width: width as u16, direction: 0 }
    }

    #[inline(always)]
    pub fn with_l1_misses(self, misses: u64) -> Self {
        Self(self.0 | misses << 48)
    }

    /// The byte that has them.
    pub fn ll_misses(word: *mut Self) -> *mut u8 {
        word.cast::<u8>().wrapping_add(7)
    }

    #[inline(always)]
    pub fn counts(self) -> Counts {
        Counts { accesses: 1, l1_misses: self.0 >> 48 & 0xff, ll_misses: self.0 >> 56, transfers: 0 }
    }
}

fn address_of(index: usize) -> u64 {
    (&raw const ENTRIES).cast::<Entry>().wrapping_add(index) as u64
}

/// The cursor of a log that is due to be drained.
pub fn limit() -> u64 {
    address_of(BATCH)
}

fn len() -> usize {
    (CURSOR.load(Relaxed) - address_of(0)) as usize / size_of::<Entry>()
}

pub fn start() {
    CURSOR.store(address_of(0), Relaxed);
    ON.store(segment::config().logs_first != 0 && (super::has_usual_model() || !super::models_cache()), Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    ON.load(Relaxed)
}

/// The more sites a program has, the less inline counting gains: its code and its counters leave the processor's cache.
/// What it can save up is limited, in case it settles into a small loop after all.
pub fn note_new_site(site: u32) {
    let (budget, site) = (BUDGET.load(Relaxed), i64::from(site));
    BUDGET.fetch_add((site / 8).min(site * MOST_PER_SITE - budget).max(0), Relaxed);
}

/// A few sites of the dynamic linker relocate a large library before any of its own run.
pub fn note_mapped_code(bytes: u64) {
    BUDGET.fetch_add((bytes / 4) as i64, Relaxed);
}

/// Takes an access that the agent has worked out.
pub fn push(thread: &mut Thread, access: Access, address: u64, bytes: u64) {
    let Some(word) = Word::of(access, bytes) else {
        drain(thread);
        return batch::count_long(thread, access, address, bytes);
    };
    if len() >= BATCH {
        count(thread);
    }
    // SAFETY: see `ENTRIES`.
    unsafe { ENTRIES[len()] = Entry { address, word } };
    CURSOR.store(address_of(len() + 1), Relaxed);
}

/// Passes on all that is in the log. This must come before a heap block starts or any object ends.
#[inline(always)]
pub fn drain(thread: &mut Thread) {
    if len() != 0 {
        count(thread);
    }
}

#[inline(never)]
fn count(thread: &mut Thread) {
    let len = len();
    CURSOR.store(address_of(0), Relaxed);
    // SAFETY: see `ENTRIES`.
    batch::count(thread, unsafe { &mut ENTRIES[..len] });
    if super::exact() && BUDGET.fetch_sub(len as i64, Relaxed) < len as i64 {
        // No new code makes up for this.
        BUDGET.store(i64::MIN / 2, Relaxed);
        // The thread then leaves translated code at its next branch.
        CACHE.lock().invalidate(0..u64::MAX);
    }
}

/// The thread is outside translated code, as for the next.
#[inline]
pub fn end_if_spent(thread: &mut Thread) {
    if BUDGET.load(Relaxed) < 0 {
        end(thread);
    }
}

pub fn end(thread: &mut Thread) {
    if is_on() {
        drain(thread);
        ON.store(false, Relaxed);
        segment::header().ring.closed.store(1, Release);
        batch::hand_over(&mut thread.counters.l1);
        thread::running().for_each(|thread| thread.filter.clear());
        CACHE.lock().invalidate(0..u64::MAX);
    }
}
