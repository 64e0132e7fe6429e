//! The system layer of memops: safe wrappers over Linux interfaces.
#![allow(unsafe_code)]

pub mod file;
pub mod pages;
pub mod perf;
pub mod process;
pub mod shared;
pub mod signals;
pub mod socket;
pub mod trace;

/// The result of a C call that returns -1 and sets `errno`.
fn check<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

/// The processor's time stamp counter.
#[cfg(target_arch = "x86_64")]
pub fn time_stamp() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
