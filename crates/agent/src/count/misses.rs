//! First-level misses that have yet to reach the last level and their counters.
//!
//! Both are seldom in the processor's own cache. Taking misses in batches lets it fetch them side by side. A batch ends
//! at any system call or fatal signal, so only SIGKILL can lose one. While a [window](super::windows) is open, the hits
//! are in the batch too.

use super::Access;
use super::model::{LINE_SHIFT, LastLevel};
use super::windows::Tracer;
use crate::shadow;
use crate::thread::Thread;
use memops_wire::{Counts, shadow::SMALL};

const BATCH: usize = 64;

/// The access itself is counted already.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Miss {
    /// The access, with one of the constants below in place of an event, or a higher number for an ordinary miss.
    pub word: u64,
    pub address: u64,
    /// The shadow's value at the time, and the delta of its extent if it has one.
    pub value: u32,
    pub delta: u64,
}

impl Miss {
    pub const HIT: u8 = 0;
    /// The line that missed is the one after that of the address.
    pub const SECOND_LINE: u8 = 1;

    fn line(&self) -> u64 {
        (self.address >> LINE_SHIFT) + u64::from(self.word as u8 == Self::SECOND_LINE)
    }
}

/// Translated code fills it.
#[repr(C)]
pub struct Misses {
    pub way_back: u64,
    pub bytes: usize,
    pub queue: [Miss; BATCH],
}

impl Misses {
    pub const MOST_BYTES: usize = BATCH * size_of::<Miss>();

    pub fn new() -> Self {
        Self { way_back: 0, bytes: 0, queue: [Miss::default(); BATCH] }
    }

    /// Whether it lacks room for an access in two lines.
    pub fn is_full(&self) -> bool {
        self.bytes + 2 * size_of::<Miss>() > Self::MOST_BYTES
    }
}

/// Empties the queue.
#[inline(never)]
pub fn settle(thread: &mut Thread) {
    let (block, counters) = (thread.block, &mut thread.counters);
    let mut count = core::mem::take(&mut counters.misses.bytes) / size_of::<Miss>();
    if counters.tracer.is_open {
        count = trace(&mut counters.tracer, &mut counters.misses.queue[..count]);
    }
    let sets = |miss: &Miss| LastLevel::of::<true>(miss.line());
    let mut missed = [false; BATCH];
    counters.misses.queue[..count].iter().for_each(|miss| _ = sets(miss));
    for (missed, miss) in missed.iter_mut().zip(&counters.misses.queue[..count]) {
        *missed = sets(miss).touch();
    }
    for (index, missed) in missed.into_iter().enumerate().take(count) {
        let Miss { word, address, value, delta } = counters.misses.queue[index];
        let (access, counts) =
            (Access::of(word), Counts { l1_misses: 1, ll_misses: missed.into(), ..Counts::default() });
        if value & SMALL != 0 {
            counters.add_small(access.key(address, value), counts);
        } else {
            counters.add_large(block, access, address.wrapping_add(delta), access.width.into(), counts);
        }
    }
}

/// Adds all to the window, moves the misses to the front, and returns how many those are.
fn trace(tracer: &mut Tracer, queue: &mut [Miss]) -> usize {
    let mut misses = 0;
    for index in 0..queue.len() {
        let Miss { word, address, value, delta } = queue[index];
        let (access, missed) = (Access::of(word), word as u8 != Miss::HIT);
        let cell = if value & SMALL != 0 { shadow::cell(value, address) } else { address.wrapping_add(delta) };
        tracer.add(access, [address, cell, access.width.into()], missed.into());
        queue[misses] = queue[index];
        misses += usize::from(missed);
    }
    misses
}
