//! The sites that are calls: of a `mem*` or `str*` function, of a lock's function, or of the kernel.

use super::{Access, sites};
use crate::arch::{self, Frame};
use crate::mappings::CODE_EPOCH;
use crate::thread::Thread;
use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::{Operand, Site};

const CACHED_SITES: usize = 512;

/// A thread's memory of them, as key, epoch of the code, and site.
pub struct Recent(Vec<(u64, u32, u32)>);

impl Recent {
    pub fn new() -> Self {
        Self(Vec::new())
    }
}

/// The access to a buffer, of the call that returns to `frame`.
#[inline(always)]
pub fn access(thread: &mut Thread, frame: &Frame, operand: Operand, direction: u8) -> Access {
    let key = frame.pc | u64::from(operand as u8) << 48 | u64::from(direction) << 56;
    let (index, epoch) = (arch::hash(key) as usize % CACHED_SITES, CODE_EPOCH.load(Relaxed));
    let site = match thread.counters.calls.0.get(index) {
        Some(&(cached, then, site)) if (cached, then) == (key, epoch) => site,
        _ => {
            let site = intern(thread, *frame, operand, direction);
            thread.counters.calls.0[index] = (key, epoch, site);
            site
        }
    };
    Access { site, width: 0, direction }
}

#[cold]
fn intern(thread: &mut Thread, frame: Frame, operand: Operand, direction: u8) -> u32 {
    if thread.counters.calls.0.is_empty() {
        thread.counters.calls.0 = vec![Default::default(); CACHED_SITES];
    }
    let module = thread.unwinder.code_of(&frame).module;
    sites::intern(Site { pc: frame.pc, module, width: 0, operand: operand as u8, direction })
}
