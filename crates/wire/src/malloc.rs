//! The allocator's own events.

use crate::numbered;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// glibc's heaps, other than the main one, start at multiples of this and are at most this large.
pub const HEAP_BYTES: u64 = 64 << 20;
pub const MOST_ARGUMENTS: usize = 3;

/// Bits of the answer to [`Request::Probe`](crate::Request::Probe). Its payload is a [`Probe`].
pub const HAS_PROBES: u64 = 1;
pub const IS_GLIBC: u64 = 2;

macro_rules! events {
    ($($variant:ident $name:literal,)*) => {
        numbered! {
            /// Higher numbers are probes that only the recorder can name.
            Event { $($variant,)* }
        }

        /// By number.
        pub const EVENT_NAMES: &[&str] = &[$($name,)*];
    };
}

events! {
    SbrkMore "memory_sbrk_more",
    SbrkLess "memory_sbrk_less",
    HeapNew "memory_heap_new",
    HeapMore "memory_heap_more",
    HeapLess "memory_heap_less",
    HeapFree "memory_heap_free",
    ArenaNew "memory_arena_new",
    ArenaReuse "memory_arena_reuse",
    ArenaReuseWait "memory_arena_reuse_wait",
    ArenaReuseFreeList "memory_arena_reuse_free_list",
    MallocRetry "memory_malloc_retry",
    CallocRetry "memory_calloc_retry",
    ReallocRetry "memory_realloc_retry",
    MemalignRetry "memory_memalign_retry",
    Mallopt "memory_mallopt",
    Mxfast "memory_mallopt_mxfast",
    TrimThreshold "memory_mallopt_trim_threshold",
    TopPad "memory_mallopt_top_pad",
    MmapThreshold "memory_mallopt_mmap_threshold",
    MmapMax "memory_mallopt_mmap_max",
    Perturb "memory_mallopt_perturb",
    ArenaTest "memory_mallopt_arena_test",
    ArenaMax "memory_mallopt_arena_max",
    MallocTrim "malloc_trim",
    Brk "brk",
    Mmap "mmap",
    Munmap "munmap",
    Mremap "mremap",
    Mprotect "mprotect",
    Madvise "madvise",
}

/// An event of one thread, and the later ones of its kind, stack and arena that have no record of their own.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable)]
#[repr(C)]
pub struct Firing {
    pub tick: u64,
    pub arguments: [u64; MOST_ARGUMENTS],
    /// For an event that gives the thread an arena, the address of its first heap. Zero for the main arena.
    pub arena: u64,
    /// These four are sums.
    pub events: u64,
    pub grown_bytes: u64,
    pub returned_bytes: u64,
    pub wait_ticks: u64,
    pub stack: u32,
    pub tid: u32,
    pub event: u8,
    /// How many arguments the event has, and a bit for each that is known.
    pub arity: u8,
    pub known: u8,
}

/// Where a probe has its arguments.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Probe {
    pub arity: u64,
    pub arguments: [Argument; MOST_ARGUMENTS],
}

/// `displacement + base + index * scale`, or what memory holds there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Argument {
    pub displacement: u64,
    /// In bytes, and negative for a signed value. Zero when the argument cannot be found.
    pub size: i32,
    /// Each is a register's number plus one, or zero.
    pub base: u8,
    pub index: u8,
    pub scale: u8,
    pub in_memory: u8,
}
