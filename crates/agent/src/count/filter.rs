//! The table in front of a thread's cache model. A hit says that the line is cached, and where its shadow is.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU64};

const ENTRIES: usize = 4096;
const NO_LINE: u64 = u64::MAX;

#[repr(C, align(32))]
pub struct FilterEntry {
    pub tag: AtomicU64,
    /// See [`Leaf::biased`](crate::shadow::Leaf::biased).
    pub leaf: AtomicU64,
    /// Set by every hit, and cleared when the model looks for a line to replace.
    pub used: AtomicU8,
}

/// Only its thread admits lines. Any thread may make it forget them.
#[repr(C, align(64))]
pub struct Filter([FilterEntry; ENTRIES]);

impl Filter {
    pub fn entry(&self, line: u64) -> &FilterEntry {
        &self.0[line as usize % ENTRIES]
    }

    pub fn admit(&self, line: u64, leaf: u64) {
        self.entry(line).leaf.store(leaf, Relaxed);
        self.entry(line).tag.store(line, Relaxed);
    }

    pub fn drop_line(&self, line: u64) {
        if self.entry(line).tag.load(Relaxed) == line {
            self.entry(line).tag.store(NO_LINE, Relaxed);
        }
    }

    pub fn forget(&self, addresses: Range<u64>) {
        let shift = super::filter_shift();
        let lines = addresses.start >> shift..((addresses.end - 1) >> shift) + 1;
        if lines.end - lines.start < ENTRIES as u64 {
            return lines.for_each(|line| self.drop_line(line));
        }
        // Skipping zeros keeps the pages of a little-used filter untouched.
        for entry in self.0.iter().filter(|entry| (lines.start.max(1)..lines.end).contains(&entry.tag.load(Relaxed))) {
            entry.tag.store(NO_LINE, Relaxed);
        }
        self.drop_line(0);
    }

    pub fn clear(&self) {
        // Zeros match only the first line and an access that wraps around to it.
        let fresh = self.entry(NO_LINE).tag.swap(NO_LINE, Relaxed) == 0;
        if fresh { self.drop_line(0) } else { self.forget(0..u64::MAX) }
    }
}
