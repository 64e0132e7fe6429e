//! The agent's memory, all of it inside [`wire::AREA`] so that the program's own layout stays as it would be.

use crate::os;
use crate::sync::Mutex;
use crate::syscall::limits;
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use memops_wire as wire;
use talc::{OomHandler, Span, Talc};

const READ_WRITE: u32 = os::PROT_READ | os::PROT_WRITE;
/// Allocations of this size get a mapping of their own, which goes back to the kernel when they are freed.
const OWN_MAPPING: usize = 256 << 10;
const CHUNK: u64 = 2 << 20;

static NEXT: AtomicU64 = AtomicU64::new(0);
static MAPPED: AtomicU64 = AtomicU64::new(0);
pub static HEAP: Mutex<Talc<Grow>> = Mutex::new(Talc::new(Grow { chunks: 0 }));

/// Counts the image, which the recorder mapped. It ends with the stack that the agent boots on.
pub fn start() {
    let near_top = 0u8;
    MAPPED.store((&raw const near_top as u64).next_multiple_of(wire::PAGE) - wire::IMAGE, Relaxed);
}

/// How much address space the agent has mapped, apart from its segment.
pub fn mapped_bytes() -> u64 {
    MAPPED.load(Relaxed)
}

/// Maps zeroed memory at a free address.
pub fn map_at(address: u64, bytes: u64, protection: u32) -> i64 {
    let flags = os::MAP_PRIVATE | os::MAP_ANONYMOUS | os::MAP_NORESERVE | os::MAP_FIXED_NOREPLACE;
    // SAFETY: it replaces nothing.
    let map = || unsafe { os::call(os::__NR_mmap, [address, bytes, protection.into(), flags.into(), u64::MAX]) };
    let result = Some(map()).filter(|&result| result != os::error(os::ENOMEM)).unwrap_or_else(|| limits::lifted(map));
    if !os::failed(result) {
        MAPPED.fetch_add(bytes, Relaxed);
        limits::follow_agent();
    }
    result
}

/// Maps one of the areas that have a fixed address.
pub fn map_area(address: u64, bytes: u64, protection: u32) {
    if os::failed(map_at(address, bytes, READ_WRITE | protection)) {
        out_of_memory();
    }
    // SAFETY: the advice only keeps a gigabyte of zeros out of the program's core dump.
    unsafe { os::call(os::__NR_madvise, [address, bytes, os::MADV_DONTDUMP.into()]) };
}

/// Maps zeroed memory anywhere in the agent's area.
pub fn map(bytes: u64) -> u64 {
    let bytes = bytes.next_multiple_of(wire::PAGE);
    loop {
        // Addresses are handed out in a circle, skipping what is still mapped from the last round.
        let address =
            wire::DYNAMIC.start + NEXT.fetch_add(bytes, Relaxed) % ((wire::DYNAMIC.end - wire::DYNAMIC.start) / 2);
        match map_at(address, bytes, READ_WRITE) {
            result if result == os::error(os::EEXIST) => {}
            result if os::failed(result) => out_of_memory(),
            _ => return address,
        }
    }
}

/// # Safety
/// The range came from [`map`], and nothing uses it any more.
pub unsafe fn unmap(address: u64, bytes: u64) {
    MAPPED.fetch_sub(bytes.next_multiple_of(wire::PAGE), Relaxed);
    // SAFETY: the caller's promise.
    unsafe { os::call(os::__NR_munmap, [address, bytes]) };
    limits::follow_agent();
}

/// Zeroes whole pages by giving them back.
///
/// # Safety
/// The pages are the agent's, and zeros are valid in them.
pub unsafe fn discard(address: u64, bytes: u64) {
    // SAFETY: the caller's promise.
    unsafe { os::call(os::__NR_madvise, [address, bytes, os::MADV_DONTNEED.into()]) };
}

fn out_of_memory() -> ! {
    os::fail(format_args!("it ran out of address space\n  raise `ulimit -v`, or record with --mode sample"))
}

pub struct Grow {
    chunks: u32,
}

impl OomHandler for Grow {
    fn handle_oom(talc: &mut Talc<Self>, _: Layout) -> Result<(), ()> {
        // A huge page costs less than its small pages do, once the process has shown that it will use them.
        let huge = talc.oom_handler.chunks >= 2;
        talc.oom_handler.chunks += 1;
        let bytes = if huge { 4 * CHUNK } else { CHUNK };
        let address = map(bytes);
        // SAFETY: the memory is fresh and stays mapped.
        unsafe {
            if huge {
                os::call(os::__NR_madvise, [address, bytes, os::MADV_HUGEPAGE.into()]);
            }
            talc.claim(Span::from_base_size(address as *mut u8, bytes as usize)).map(drop)
        }
    }
}

pub struct Allocator;

// SAFETY: blocks come from talc or from a mapping of their own, and go back where their size says they came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= OWN_MAPPING {
            return map(layout.size() as u64) as *mut u8;
        }
        // SAFETY: `GlobalAlloc` never asks for zero bytes.
        unsafe { HEAP.lock().malloc(layout) }.map_or(core::ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the block has this size, and a fresh mapping is zero already.
        unsafe {
            let block = self.alloc(layout);
            if layout.size() < OWN_MAPPING {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout.
        unsafe {
            if layout.size() >= OWN_MAPPING {
                unmap(block as u64, layout.size() as u64);
            } else {
                HEAP.lock().free(NonNull::new_unchecked(block), layout);
            }
        }
    }
}
