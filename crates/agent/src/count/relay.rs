//! Passing accesses to the recorder, which counts them on another core.

use crate::{recorder, segment};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use memops_wire::{Relayed, Ring, Table};

/// Records that the recorder does not see yet.
pub struct Outbox<T: 'static> {
    ring: &'static Ring,
    table: &'static Table<T>,
    pub records: &'static mut [T; Ring::SPARE],
    pub len: usize,
}

impl<T: Relayed> Outbox<T> {
    /// Waits for room in a ring. With the recorder gone, that is all of it.
    ///
    /// # Safety
    /// The ring has no other outbox.
    #[inline(always)]
    pub unsafe fn new(ring: &'static Ring, table: &'static Table<T>) -> Self {
        let (len, written) = (Ring::len_in(table), ring.written.load(Relaxed));
        while let taken = ring.taken.load(Acquire)
            && written.wrapping_sub(taken) > len - Ring::SPARE as u32
            && segment::header().rings_closed.load(Relaxed) == 0
            && recorder::await_change(&ring.taken, taken)
        {}
        // SAFETY: the table has the ring and its spare, and the recorder has taken what was here.
        let records = unsafe { &mut *segment::start_of(table).add((written & (len - 1)) as usize).cast() };
        Self { ring, table, records, len: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, record: T) {
        self.records[self.len] = record;
        self.len += 1;
    }

    #[inline(always)]
    pub fn send(self) {
        let (len, before) = (Ring::len_in(self.table), self.ring.written.load(Relaxed));
        let (after, until_end) = (before.wrapping_add(self.len as u32), len - (before & (len - 1)));
        if let Some(beyond @ [_, ..]) = self.records[..self.len].get(until_end as usize..) {
            // SAFETY: `new` waited for these places too.
            unsafe { segment::start_of(self.table).copy_from_nonoverlapping(beyond.as_ptr(), beyond.len()) };
        }
        self.ring.written.store(after, Release);
        // The recorder looks by itself, unless the rings have long been empty.
        if before ^ after >= len / 4 && after.wrapping_sub(self.ring.taken.load(Relaxed)) >= len / 4 {
            recorder::ring();
        }
    }
}
