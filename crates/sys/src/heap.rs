//! This process's own heap.

use crate::process::is_unlimited;

/// As much as an arena holds, which then never has to grow. Only what is used costs memory.
const STEP_BYTES: i32 = 64 << 20;
const LEAST_MAPPED_BYTES: i32 = 4 << 20;

/// Has the C library's allocator take address space in large steps and keep it, unless that is limited.
///
/// It would otherwise make a system call for nearly each page, and give back what it needs again a moment later.
pub fn grow_in_large_steps() {
    if is_unlimited(libc::RLIMIT_AS) && is_unlimited(libc::RLIMIT_DATA) {
        // SAFETY: the calls take only numbers.
        unsafe {
            libc::mallopt(libc::M_TOP_PAD, STEP_BYTES);
            libc::mallopt(libc::M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
        }
    }
}

/// Gives back the whole pages that are free, wherever in the heap they are.
pub fn trim() {
    // SAFETY: the call takes only a number.
    unsafe { libc::malloc_trim(0) };
}
