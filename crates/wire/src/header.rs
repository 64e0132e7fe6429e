//! The start of a segment.

use crate::*;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicU32, AtomicU64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

#[derive(FromBytes)]
#[repr(C)]
pub struct Header {
    /// Zeros, so that the offset 0 names a [`Lattice`] which nothing can match once `inverse` and `first` are set.
    pub no_lattice: [AtomicU64; 16],
    /// A robust mutex that the recorder holds while it listens. The kernel clears the owner when the recorder dies.
    pub listener: [AtomicU32; 16],
    pub config: Config,
    pub tables: Tables,
    pub heap: HeapTotals,
    /// The address of the first [`ThreadHead`].
    pub threads: AtomicU64,
    /// The address and the length of the agent's list of the ranges that allocators have mapped.
    pub heap_space: [AtomicU64; 2],
    /// Bits of [`Loss`].
    pub losses: AtomicU32,
    /// How many forks lie between the `exec` and this process.
    pub generation: AtomicU32,
    pub ring: Ring,
    pub mailbox: Mailbox,
}

/// The bits of a robust futex that hold its owner.
pub const OWNER_MASK: u32 = 0x3fff_ffff;

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Config {
    pub segment_bytes: u64,
    pub code_bytes: u64,
    /// Nonzero in `exact` mode.
    pub count_accesses: u32,
    /// Zero sets turn the cache model off.
    pub l1_sets: u32,
    pub l1_ways: u32,
    pub ll_sets: u32,
    pub ll_ways: u32,
    /// How many accesses of a thread to one line count as sharing.
    pub sharing_threshold: u32,
    /// Nonzero when a process starts by counting through its log.
    pub logs_first: u64,
}

#[derive(FromBytes)]
#[repr(C, align(64))]
pub struct HeapTotals {
    /// Rises at each new peak. See [`HeapStats`].
    pub peak_epoch: AtomicU64,
    pub peak_tick: AtomicU64,
    pub peak_bytes: AtomicU64,
    /// Keeps the busy word below off the line that every allocation reads.
    pub padding: [u64; 5],
    /// Signed. Threads add to it in batches.
    pub live_bytes: AtomicU64,
}

numbered! {
    /// A way in which part of the run went unobserved.
    Loss {
        Sites,
        Stacks,
        Classes,
        Tallies,
        Histogram,
        Blocks,
        Child,
        Instruction,
    }
}

/// An append-only array in the segment.
#[derive(FromBytes)]
#[repr(C)]
pub struct Table<T> {
    pub offset: u64,
    pub capacity: u64,
    pub len: AtomicU64,
    pub record: PhantomData<T>,
}

/// Declares the tables, each with its share of the segment in 256ths.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident: $record:ty = $share:expr,)*) => {
        #[derive(FromBytes)]
        #[repr(C)]
        pub struct Tables { $($(#[$doc])* pub $name: Table<$record>,)* }

        impl Tables {
            /// Empty tables that fill a segment of this size.
            pub fn laid_out(segment_bytes: u64) -> Self {
                const { assert!(0 $(+ $share)* <= 256) };
                let mut end = (size_of::<Header>() as u64).next_multiple_of(PAGE);
                let unit = (segment_bytes - end) / 256 / PAGE * PAGE;
                Self { $($name: {
                    let offset = end;
                    end += unit * $share;
                    let capacity = (end - offset) / size_of::<$record>() as u64;
                    Table { offset, capacity, len: AtomicU64::new(0), record: PhantomData }
                },)* }
            }
        }
    };
}

tables! {
    /// A forked child starts with copies of the first four tables, so that ids keep their meaning.
    sites: Site = 4,
    calls: Call = 8,
    classes: Class = 8,
    parts: Part = 1,
    /// Each thread's memos are a run of these.
    memos: Memo = 15,
    memo_uses: MemoUse = 1,
    /// This goes by the [`Ring`], and has no length.
    relayed: Relayed = 8,
    heap_stats: HeapStats = 24,
    points: Point = 24,
    lattices: Lattice = 32,
    /// Each thread's front table is a run of these.
    slots: Slot = 48,
    planes: Plane = 39,
    totals: Total = 4,
    lock_counts: locks::LockCounts = 8,
    lock_stacks: locks::LockStack = 4,
    lock_waits: locks::LockWait = 2,
    firings: malloc::Firing = 2,
    threads: ThreadRecord = 2,
    line_uses: LineUse = 19,
    windows: Window = 1,
    traced: Traced = 2,
}

/// The part of a thread's private block that the recorder reads, while the thread is stopped.
#[derive(FromBytes)]
#[repr(C)]
pub struct ThreadHead {
    /// The address of the next block, or zero. Blocks are reused, never removed.
    pub next: AtomicU64,
    /// The address of the program's sixteen general registers, in the processor's order. They are current while the
    /// thread runs the agent's code. In translated code only r9, r10 and r11 are, and the rest are in the processor,
    /// except that the routines in the agent's image may keep rax, rcx and rdx here.
    /// After them come a word that may hold rax, then the flags, the program counter and the base of `%fs`.
    pub registers: AtomicU64,
    /// The program's signal stack.
    pub signal_stack: [AtomicU64; 2],
    /// The start and the size of the block that a `realloc` has taken out of the shadow.
    pub resizing: [AtomicU64; 2],
    /// Zero when the block is free.
    pub busy: AtomicU32,
    pub tid: AtomicU32,
}
