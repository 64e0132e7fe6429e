//! The system layer of memops: safe wrappers over Linux interfaces.
#![allow(unsafe_code)]

pub mod file;
pub mod heap;
pub mod lasting;
pub mod pages;
pub mod perf;
pub mod process;
pub mod shared;
pub mod signals;
pub mod socket;
pub mod trace;

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

/// The result of a C call that returns -1 and sets `errno`.
fn check<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

/// Sleeps until a file is readable or closed, or the time is up, and gives each file's events. A failure gives none.
fn poll<'a>(files: impl IntoIterator<Item = BorrowedFd<'a>>, longest: Duration) -> Vec<i16> {
    let entry = |file: BorrowedFd| libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let mut entries: Vec<_> = files.into_iter().map(entry).collect();
    // SAFETY: the pointer and the length are those of `entries`, and the kernel only reads the timeout.
    unsafe { libc::ppoll(entries.as_mut_ptr(), entries.len() as libc::nfds_t, &timespec(longest), std::ptr::null()) };
    entries.into_iter().map(|entry| entry.revents).collect()
}

fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as i64, tv_nsec: time.subsec_nanos().into() }
}

/// The processor's time stamp counter.
#[cfg(target_arch = "x86_64")]
pub fn time_stamp() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Starts to fetch memory into the processor's cache.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn prefetch<T>(place: *const T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(place.cast()) }
}
