//! This process's own heap.

/// Threads that share an arena reuse what each other frees, and this few seldom wait for its lock.
const CORES_TO_AN_ARENA: usize = 4;
const STEP_BYTES: i32 = 1 << 20;
const LEAST_MAPPED_BYTES: i32 = 4 << 20;
const MOST_IDLE_BYTES: i32 = 32 << 20;

/// Has the C library's allocator reuse memory where it would give it back and take more, at a fault for each page.
///
/// No other thread may have started yet.
pub fn favour_reuse() {
    let arenas = std::thread::available_parallelism().map_or(1, usize::from).div_ceil(CORES_TO_AN_ARENA);
    let options = [
        (libc::M_ARENA_MAX, arenas as i32),
        (libc::M_TOP_PAD, STEP_BYTES),
        (libc::M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES),
        (libc::M_TRIM_THRESHOLD, MOST_IDLE_BYTES),
    ];
    for (option, value) in options {
        // SAFETY: the call takes only numbers.
        unsafe { libc::mallopt(option, value) };
    }
}

/// Gives back the whole pages that are free, wherever in the heap they are.
pub fn trim() {
    // SAFETY: the call takes only a number.
    unsafe { libc::malloc_trim(0) };
}
