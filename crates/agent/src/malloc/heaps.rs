//! The sizes of glibc's heaps. Its events give only the new size of one, and not the change.

use crate::os;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use memops_wire::malloc::HEAP_BYTES;

/// Two heaps share an entry only when a multiple of 256 GiB lies between them.
static SIZES: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; 4096];

fn entry(address: u64) -> &'static AtomicU32 {
    &SIZES[(address / HEAP_BYTES) as usize % SIZES.len()]
}

/// The start of the heap that an address lies in, if it lies in one.
pub fn holding(address: u64) -> Option<u64> {
    (address % HEAP_BYTES < entry(address).load(Relaxed).into()).then(|| start(address))
}

pub fn start(address: u64) -> u64 {
    address / HEAP_BYTES * HEAP_BYTES
}

/// Notes a heap's size, which is zero once it is gone, and returns the change.
pub fn resize(heap: u64, size: u64) -> i64 {
    size as i64 - i64::from(entry(heap).swap(size as u32, Relaxed))
}

/// The arena and the size that a heap's `heap_info` holds.
pub fn header(heap: u64) -> Option<(u64, u64)> {
    os::read(heap).map(|[arena, _previous, size]: [u64; 3]| (arena, size))
}
