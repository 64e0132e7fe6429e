//! First-level misses that have yet to reach the last level and their counters.
//!
//! Both are seldom in the processor's own cache. Taking misses in batches lets it fetch them side by side. A batch ends
//! at any system call or fatal signal, so only SIGKILL can lose one.

use super::Access;
use super::model::{LINE_SHIFT, LastLevel};
use crate::thread::Thread;
use memops_wire::{Counts, shadow::SMALL};

const BATCH: usize = 64;

/// The access itself is counted already.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Miss {
    pub word: u64,
    pub address: u64,
    /// The shadow's value at the time, and the delta of its extent if it has one.
    pub value: u32,
    pub delta: u64,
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

    pub fn is_full(&self) -> bool {
        self.bytes == Self::MOST_BYTES
    }
}

#[inline(never)]
pub fn settle(thread: &mut Thread) {
    let (block, counters) = (thread.block, &mut thread.counters);
    let count = core::mem::take(&mut counters.misses.bytes) / size_of::<Miss>();
    let sets = |miss: &Miss| LastLevel::of::<true>(miss.address >> LINE_SHIFT);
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
