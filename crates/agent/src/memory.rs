//! The agent's memory, all of it inside [`wire::AREA`] so that the program's own layout stays as it would be.

use crate::os;
use crate::sync::Mutex;
use crate::syscall::limits;
use core::alloc::{GlobalAlloc, Layout};
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use memops_wire as wire;
use talc::{OomHandler, Span, Talc};

const READ_WRITE: u32 = os::PROT_READ | os::PROT_WRITE;
/// Allocations of this size get a mapping of their own, which goes back to the kernel when they are freed.
const OWN_MAPPING: usize = 512 << 10;
pub const HUGE_PAGE: u64 = 2 << 20;

static NEXT: AtomicU64 = AtomicU64::new(0);
static MAPPED: AtomicU64 = AtomicU64::new(0);
pub static HEAP: Mutex<Talc<Grow>> = Mutex::new(Talc::new(Grow { has_grown: false }));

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

/// Asks for huge pages, which cost a tenth of what their small pages do if those would all be used.
pub fn expect_use(range: Range<u64>) {
    // SAFETY: the advice changes no contents.
    unsafe { os::call(os::__NR_madvise, [range.start, range.end - range.start, os::MADV_HUGEPAGE.into()]) };
}

/// Maps memory that is likely to be used.
fn map_huge(bytes: u64) -> u64 {
    let _ = NEXT.fetch_update(Relaxed, Relaxed, |next| Some(next.next_multiple_of(HUGE_PAGE)));
    let address = map(bytes);
    expect_use(address..address + bytes);
    address
}

fn map_block(bytes: u64) -> u64 {
    if bytes > HUGE_PAGE { map_huge(bytes) } else { map(bytes) }
}

/// Moves the pages of a block into a larger one, which spares the kernel making them again.
///
/// # Safety
/// The block came from [`map_block`], and nothing refers to it.
unsafe fn enlarge(address: u64, bytes: u64, new_bytes: u64) -> Option<u64> {
    let (new, flags) = (map_block(new_bytes), os::MREMAP_MAYMOVE | os::MREMAP_FIXED);
    // SAFETY: the caller's promise, and only the new block is replaced.
    unsafe {
        // It has to stay one mapping, since most kernels move no more than that.
        if os::failed(os::call(os::__NR_mremap, [address, bytes, new_bytes, flags.into(), new])) {
            // The call may have unmapped it already.
            unmap(new, new_bytes);
            return None;
        }
    }
    note_unmapped(bytes);
    if new_bytes > HUGE_PAGE {
        expect_use(new..new + new_bytes);
    }
    Some(new)
}

/// # Safety
/// The range came from [`map`], and nothing uses it any more.
pub unsafe fn unmap(address: u64, bytes: u64) {
    // SAFETY: the caller's promise.
    unsafe { os::call(os::__NR_munmap, [address, bytes]) };
    note_unmapped(bytes);
}

fn note_unmapped(bytes: u64) {
    MAPPED.fetch_sub(bytes.next_multiple_of(wire::PAGE), Relaxed);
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
    has_grown: bool,
}

impl OomHandler for Grow {
    fn handle_oom(talc: &mut Talc<Self>, _: Layout) -> Result<(), ()> {
        // A process first has to show that it uses this much.
        let is_first = !core::mem::replace(&mut talc.oom_handler.has_grown, true);
        let address = if is_first { map(HUGE_PAGE) } else { map_huge(HUGE_PAGE) };
        // SAFETY: the memory is fresh and stays mapped.
        unsafe { talc.claim(Span::from_base_size(address as *mut u8, HUGE_PAGE as usize)).map(drop) }
    }
}

pub struct Allocator;

// SAFETY: blocks come from talc or from a mapping of their own, and go back where their size says they came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= OWN_MAPPING {
            return map_block(layout.size() as u64) as *mut u8;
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

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block came from `alloc` with this layout. A new one is apart from it, and has room for the copy.
        unsafe {
            if (OWN_MAPPING..size).contains(&layout.size())
                && let Some(new) = enlarge(block as u64, layout.size() as u64, size as u64)
            {
                return new as *mut u8;
            }
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            new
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
