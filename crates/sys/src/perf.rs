//! Perf events and their ring buffers, as perf_event_open(2) describes them.

use crate::{check, poll};
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::{ioctls, perf_event_open};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use perf_event_open_sys::bindings as abi;

const PAGE: usize = 4096;

pub struct Event(File);

impl Event {
    /// Watches the thread `tid` (0 for the caller) while it runs on `cpu`.
    pub fn open(mut attr: abi::perf_event_attr, tid: u32, cpu: u32, leader: Option<&Event>) -> io::Result<Self> {
        attr.size = size_of::<abi::perf_event_attr>() as u32;
        let leader = leader.map_or(-1, |event| event.0.as_raw_fd());
        // SAFETY: `attr` is a live structure of the size that it states.
        let fd =
            unsafe { perf_event_open(&mut attr, tid as i32, cpu as i32, leader, abi::PERF_FLAG_FD_CLOEXEC.into()) };
        // SAFETY: the descriptor is new, so nothing else owns it.
        check(fd).map(|fd| Self(unsafe { File::from_raw_fd(fd) }))
    }

    /// The id that this event's records carry, and those of the events inherited from it.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the request writes one u64.
        check(unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) }).map(|_| id)
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        check(unsafe { ioctls::ENABLE(self.0.as_raw_fd(), 0) }).map(drop)
    }

    pub fn disable(&self) -> io::Result<()> {
        // SAFETY: the request takes no pointer.
        check(unsafe { ioctls::DISABLE(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// Sends the event's records to a ring of the same CPU.
    pub fn write_to(&self, ring: &Ring) -> io::Result<()> {
        // SAFETY: the request takes a descriptor, which `ring` keeps open.
        check(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring.event.0.as_raw_fd()) }).map(drop)
    }

    /// How many records found their ring full. The event's `read_format` must be `PERF_FORMAT_LOST` alone.
    pub fn lost(&self) -> io::Result<u64> {
        let mut count_and_lost = [[0; 8]; 2];
        (&self.0).read_exact(count_and_lost.as_flattened_mut())?;
        Ok(u64::from_ne_bytes(count_and_lost[1]))
    }
}

/// A control page and the data pages after it. The kernel writes at the head, and never past the tail.
pub struct Ring {
    event: Event,
    map: MmapRaw,
}

impl Ring {
    /// `bytes` is a power of two, and at least a page.
    pub fn new(event: Event, bytes: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(PAGE + bytes).map_raw(&event.0)?;
        Ok(Self { event, map })
    }

    /// Moves every waiting record to the end of `records`.
    pub fn drain(&mut self, records: &mut Vec<u8>) {
        let control = self.map.as_mut_ptr().cast::<abi::perf_event_mmap_page>();
        // SAFETY: both words are aligned, lie in the control page and outlive this call.
        let (head, tail) = unsafe {
            (AtomicU64::from_ptr(&raw mut (*control).data_head), AtomicU64::from_ptr(&raw mut (*control).data_tail))
        };
        let size = self.map.len() - PAGE;
        let (start, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        let waiting = (end.wrapping_sub(start) as usize).min(size);
        let offset = start as usize % size;
        let before_wrap = waiting.min(size - offset);
        for (from, length) in [(offset, before_wrap), (0, waiting - before_wrap)] {
            // SAFETY: the range lies in the data pages, between tail and head, where the kernel does not write.
            records
                .extend_from_slice(unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(PAGE + from), length) });
        }
        tail.store(end, Ordering::Release);
    }
}

/// Sleeps until a ring reaches its watermark or the time is up. True when `stop` is readable or closed.
pub fn wait(rings: &[Ring], stop: BorrowedFd, longest: Duration) -> bool {
    poll([stop].into_iter().chain(rings.iter().map(|ring| ring.event.0.as_fd())), longest)[0] != 0
}

/// Whether a thread that has one of these events, or inherited it, is still running.
pub fn any_in_use(events: &[Event]) -> bool {
    poll(events.iter().map(|event| event.0.as_fd()), Duration::ZERO).iter().any(|seen| seen & libc::POLLHUP == 0)
}
