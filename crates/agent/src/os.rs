//! The agent's own system calls, and its access to the program's memory.

use crate::arch;
use core::fmt::{self, Write};
use core::sync::atomic::AtomicU32;
pub use linux_raw_sys::errno::*;
pub use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Makes a system call with the given arguments, and zeros for the rest.
///
/// # Safety
/// The call must not disturb memory that Rust code relies on, and its pointers must be valid for it.
pub unsafe fn call<const N: usize>(number: u32, arguments: [u64; N]) -> i64 {
    // SAFETY: the caller's promise.
    unsafe { arch::raw_syscall(number.into(), core::array::from_fn(|i| arguments.get(i).copied().unwrap_or(0))) }
}

pub fn failed(result: i64) -> bool {
    (-4095..0).contains(&result)
}

pub const fn error(code: u32) -> i64 {
    -(code as i64)
}

pub fn pid() -> u32 {
    // SAFETY: it takes no arguments.
    unsafe { call(__NR_getpid, []) as u32 }
}

pub fn tid() -> u32 {
    // SAFETY: it takes no arguments.
    unsafe { call(__NR_gettid, []) as u32 }
}

pub fn yield_processor() {
    // SAFETY: it takes no arguments.
    unsafe { call(__NR_sched_yield, []) };
}

/// Sleeps while `word` holds `value`, for a tenth of a second at most. `flags` may make the futex private.
pub fn futex_wait(word: &AtomicU32, value: u32, flags: u32) {
    let timeout = [0u64, 100_000_000];
    // SAFETY: both pointers are valid, and the kernel only reads them.
    unsafe {
        call(__NR_futex, [word.as_ptr() as u64, (FUTEX_WAIT | flags).into(), value.into(), timeout.as_ptr() as u64])
    };
}

pub fn futex_wake(word: &AtomicU32, flags: u32) {
    // SAFETY: the kernel touches no memory.
    unsafe { call(__NR_futex, [word.as_ptr() as u64, (FUTEX_WAKE | flags).into(), 1]) };
}

/// Sets the thread's signal mask, and returns the one before.
pub fn swap_signal_mask(mask: u64) -> u64 {
    let mut old = 0u64;
    // SAFETY: both pointers are valid.
    unsafe { call(__NR_rt_sigprocmask, [SIG_SETMASK.into(), &raw const mask as u64, &raw mut old as u64, 8]) };
    old
}

/// The soft and hard values of a resource limit.
pub fn limit(resource: u32) -> [u64; 2] {
    let mut values = [u64::MAX; 2];
    // SAFETY: the pointer is valid.
    unsafe { call(__NR_prlimit64, [0, resource.into(), 0, &raw mut values as u64]) };
    values
}

/// Reads the program's memory. `None` where the program itself would fault.
pub fn read<T: FromBytes>(address: u64) -> Option<T> {
    // A fault is fatal in a thread that blocks SIGSEGV, and programs probe the kernel with null pointers.
    if address < memops_wire::PAGE {
        return None;
    }
    let mut value = T::new_zeroed();
    // SAFETY: the destination is ours and any bytes are a `T`; a fault at the source is caught.
    unsafe { arch::guarded_copy(&raw mut value as u64, address, size_of::<T>()) }.then_some(value)
}

pub fn read_bytes(address: u64, bytes: &mut [u8]) -> Option<()> {
    // SAFETY: the destination is ours; a fault at the source is caught.
    unsafe { arch::guarded_copy(bytes.as_mut_ptr() as u64, address, bytes.len()) }.then_some(())
}

/// Writes the program's memory, as the kernel would on its behalf.
pub fn write<T: IntoBytes + Immutable + ?Sized>(address: u64, value: &T) -> Option<()> {
    let bytes = value.as_bytes();
    // SAFETY: the program named the destination; a fault there is caught.
    unsafe { arch::guarded_copy(address, bytes.as_ptr() as u64, bytes.len()) }.then_some(())
}

/// Ends the process when the agent cannot go on.
pub fn fail(cause: fmt::Arguments) -> ! {
    struct StandardError;
    impl Write for StandardError {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            // SAFETY: the kernel only reads the text.
            unsafe { call(__NR_write, [2, text.as_ptr() as u64, text.len() as u64]) };
            Ok(())
        }
    }
    let _ = writeln!(StandardError, "error: the memops agent cannot go on: {cause}");
    loop {
        // SAFETY: nothing runs after it.
        unsafe { call(__NR_exit_group, [125]) };
    }
}
