//! Passing accesses to the recorder, which counts them on another core.

use crate::{recorder, segment};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use memops_wire::{Relayed, Ring};

/// Room for records that the recorder does not see yet.
pub struct Outbox(pub &'static mut [Relayed; Ring::SPARE]);

impl Outbox {
    /// Waits for room in the ring. With the recorder gone, that is all of it.
    ///
    /// # Safety
    /// There is no other outbox.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        let (ring, table) = (&segment::header().ring, &segment::tables().relayed);
        let (len, written) = (Ring::len_in(table), ring.written.load(Relaxed));
        while let taken = ring.taken.load(Acquire)
            && written.wrapping_sub(taken) > len - Ring::SPARE as u32
            && ring.closed.load(Relaxed) == 0
            && recorder::await_change(&ring.taken, taken)
        {}
        let start = segment::start_of(table).wrapping_add((written & (len - 1)) as usize);
        // SAFETY: the table has the ring and its spare, and the recorder has taken what was here.
        unsafe {
            // A read maps the neighbours too of a page that the recorder has made, and a write would not.
            if written < len {
                start.add(Ring::SPARE - 1).cast::<u8>().read_volatile();
            }
            Self(&mut *start.cast())
        }
    }

    /// Passes on the first `count` records.
    #[inline(always)]
    pub fn send(self, count: usize) {
        let (ring, table) = (&segment::header().ring, &segment::tables().relayed);
        let (len, before) = (Ring::len_in(table), ring.written.load(Relaxed));
        let (after, until_end) = (before.wrapping_add(count as u32), len - (before & (len - 1)));
        if let Some(beyond @ [_, ..]) = self.0[..count].get(until_end as usize..) {
            // SAFETY: `new` waited for these places too.
            unsafe { segment::start_of(table).copy_from_nonoverlapping(beyond.as_ptr(), beyond.len()) };
        }
        ring.written.store(after, Release);
        // The recorder looks by itself, unless the ring has long been empty.
        if before ^ after >= len / 4 && after.wrapping_sub(ring.taken.load(Relaxed)) >= len / 4 {
            recorder::ring();
        }
    }
}
