//! Annotations for the memops memory profiler.
//!
//! Outside memops each costs a few instructions and does nothing; on a target other than x86-64 it is empty.
//! No pointer is ever dereferenced, so a wrong one gives a warning in the recording and nothing worse.
//!
//! ```
//! let mut table = vec![0_u32; 100_000];
//! memops_annotate::histogram(table.as_ptr(), size_of_val(&table[..]));
//!
//! memops_annotate::pause();
//! table.fill(7);
//! memops_annotate::resume();
//! assert_eq!(table[99_999], 7);
//! ```
#![no_std]

/// Keeps reads and writes by offset for the `size` bytes at `pointer`, which lie in a live heap or pool block.
#[inline(always)]
pub fn histogram<T>(pointer: *const T, size: usize) {
    request(0x4d4f_0001, pointer as usize, size);
}

/// Declares that your own allocator has handed out the `size` bytes at `pointer`.
#[inline(always)]
pub fn pool_alloc<T>(pointer: *const T, size: usize) {
    request(0x4d4f_0002, pointer as usize, size);
}

/// Declares that the pool block at `pointer` has been given back.
#[inline(always)]
pub fn pool_free<T>(pointer: *const T) {
    request(0x4d4f_0003, pointer as usize, 0);
}

/// Stops the counting of accesses, in all threads of this process.
#[inline(always)]
pub fn pause() {
    request(0x4d4f_0004, 0, 0);
}

/// Restarts the counting that [`pause`] stopped.
#[inline(always)]
pub fn resume() {
    request(0x4d4f_0005, 0, 0);
}

/// A translator recognises the sequence, reads the request at `rax` and answers in `rdx`.
#[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(miri)))]
#[inline(always)]
#[allow(unsafe_code)]
fn request(code: usize, first: usize, second: usize) {
    let words = [code, first, second, 0, 0, 0];
    // SAFETY: the rotations add up to two full turns and the exchange is with itself, so a processor changes only the
    // flags. A translator also reads `words`, which is live, and writes `rdx`, which is declared.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3",
            "rol rdi, 13",
            "rol rdi, 61",
            "rol rdi, 51",
            "xchg rbx, rbx",
            in("rax") words.as_ptr(),
            inout("rdx") 0_usize => _,
            options(nostack),
        );
    }
}

#[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", not(miri))))]
#[inline(always)]
fn request(_code: usize, _first: usize, _second: usize) {}
