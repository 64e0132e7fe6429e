//! The state of each thread: one block of memory at `%gs`, which a later thread reuses.

use crate::count::{Counters, Filter, SiteCache, spans, windows};
use crate::{arch, heap, hooks, locks, malloc, memory, os, segment, sharing, signals, stacks};
use core::cell::UnsafeCell;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use memops_wire::ThreadHead;

const STACK_BYTES: u64 = 192 << 10;
const SIGNAL_STACK_BYTES: u64 = 64 << 10;

static LIVE: AtomicU32 = AtomicU32::new(0);
/// The addresses of the first blocks. The model does not take lines from the threads of any later ones.
static BY_INDEX: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];
static BLOCKS: AtomicU32 = AtomicU32::new(0);
static EVER_SEVERAL: AtomicBool = AtomicBool::new(false);

/// Translated code reaches the fields by their offsets. The thread's two stacks lie just below.
#[repr(C)]
pub struct Block {
    pub public: Public,
    pub own: UnsafeCell<Thread>,
    pub returns: arch::Returns,
    pub site_cache: SiteCache,
}

/// What other threads and the signal handler may touch. Zeros are a valid value.
#[repr(C)]
pub struct Public {
    pub head: ThreadHead,
    /// The start of a [`Lattice`](memops_wire::Lattice) that has no cell.
    pub no_lattice: [AtomicU64; 5],
    pub filter: Filter,
    /// Blocks are numbered as they are made.
    pub index: AtomicU32,
    pub lineage: sharing::Lineage,
    /// Nonzero asks the thread to leave translated code. See [`SIGNAL`].
    pub attention: AtomicU32,
    /// The thread holds an address in the code cache.
    pub in_cache: AtomicBool,
    pub captured: signals::Captured,
}

/// A signal waits in `captured`.
pub const SIGNAL: u32 = 1;

/// What only the thread itself touches.
#[repr(C)]
pub struct Thread {
    pub context: arch::Context,
    pub block: &'static Block,
    pub hook: hooks::Active,
    pub counters: Counters,
    pub uses: sharing::Uses,
    pub order: sharing::Order,
    pub heap: heap::Local,
    pub locks: locks::Local,
    pub malloc: malloc::Local,
    pub unwinder: stacks::Unwinder,
    pub signals: signals::Local,
    /// The part of memory that is marked as this thread's stack.
    pub stack: Range<u64>,
    /// It shares the memory without being a thread of this process, as the child of `vfork` does.
    pub guest: bool,
}

impl Thread {
    pub fn public(&self) -> &'static Public {
        &self.block.public
    }

    pub fn signal_waits(&self) -> bool {
        self.public().attention.load(Acquire) & SIGNAL != 0
    }

    /// A free block, or a new one, for a thread that is about to start.
    pub fn claim() -> &'static mut Thread {
        let creator = (LIVE.fetch_add(1, Relaxed) > 0).then(|| &arch::current_block().public);
        if creator.is_some() {
            EVER_SEVERAL.store(true, Relaxed);
        }
        let free = all().find(|block| block.public.head.busy.compare_exchange(0, 1, Acquire, Relaxed).is_ok());
        // SAFETY: the `busy` flag makes this the block's only user.
        let thread = unsafe { &mut *free.unwrap_or_else(new_block).own.get() };
        thread.public().attention.store(0, Relaxed);
        thread.hook = hooks::Active::default();
        thread.counters.start_thread(thread.block);
        thread.uses.samples = 0;
        sharing::register(thread, creator);
        thread.heap.start_thread();
        thread.locks.start_thread();
        thread.malloc.start_thread();
        thread
    }

    /// Points the processor and the kernel at this block. Signals must be blocked until it returns.
    pub fn install(&self) {
        let stack = [self.block.address() - STACK_BYTES - SIGNAL_STACK_BYTES, 0, SIGNAL_STACK_BYTES];
        self.public().head.tid.store(os::tid(), Relaxed);
        arch::set_thread_block(self.block.address());
        // SAFETY: the stack is this block's, and lives as long as the thread.
        unsafe { os::call(os::__NR_sigaltstack, [stack.as_ptr() as u64]) };
    }

    /// Gives up what the thread holds. The block is free once the returned flag is cleared.
    pub fn retire(&mut self) -> &'static AtomicU32 {
        crate::shadow::unmark_stack(core::mem::take(&mut self.stack));
        self.heap.settle();
        self.locks.end_thread();
        self.counters.tracer.close();
        if self.uses.samples != 0 && core::ptr::eq(self.block, arch::current_block()) {
            sharing::note_name(self);
        }
        LIVE.fetch_sub(1, Relaxed);
        &self.public().head.busy
    }

    /// In a forked child, drops the other threads and everything that points into the parent's segment.
    pub fn become_only_thread(&mut self, first_block: u64) {
        let mut next = first_block;
        while let Some(block) = block_at(next) {
            next = block.public.head.next.load(Relaxed);
            if block.address() != self.block.address() {
                // SAFETY: the block's thread does not exist in this process.
                unsafe { memory::unmap(block.address() - STACK_BYTES - SIGNAL_STACK_BYTES, mapping_bytes()) };
            }
        }
        self.public().head.next.store(0, Relaxed);
        self.public().head.tid.store(os::tid(), Relaxed);
        segment::header().threads.store(self.block.address(), Release);
        LIVE.store(1, Relaxed);
        self.guest = false;
        self.block.site_cache.clear();
        spans::start_again();
        BY_INDEX.iter().take(BLOCKS.swap(1, Relaxed) as usize).for_each(|address| address.store(0, Relaxed));
        BY_INDEX[0].store(self.block.address(), Relaxed);
        self.public().index.store(0, Relaxed);
        windows::start();
        self.uses = sharing::Uses::new();
        sharing::register(self, None);
        self.counters = Counters::new();
        self.counters.start_thread(self.block);
        self.heap = heap::Local::new();
        (self.locks, self.malloc) = (locks::Local::new(), malloc::Local::new());
        locks::after_fork();
        malloc::after_fork();
    }
}

impl Block {
    /// This is also the top of the thread's stack.
    pub fn address(&self) -> u64 {
        core::ptr::from_ref(self) as u64
    }
}

fn mapping_bytes() -> u64 {
    SIGNAL_STACK_BYTES + STACK_BYTES + SiteCache::block_bytes()
}

fn new_block() -> &'static Block {
    // SAFETY: the mapping is fresh and large enough, and zeros are valid in all of it but `own`, which is written here.
    let block = unsafe {
        let block = &*((memory::map(mapping_bytes()) + SIGNAL_STACK_BYTES + STACK_BYTES) as *const Block);
        block.own.get().write(Thread {
            context: arch::Context::default(),
            block,
            hook: hooks::Active::default(),
            counters: Counters::new(),
            uses: sharing::Uses::new(),
            order: sharing::Order::default(),
            heap: heap::Local::new(),
            locks: locks::Local::new(),
            malloc: malloc::Local::new(),
            unwinder: stacks::Unwinder::new(),
            signals: signals::Local::new(),
            stack: 0..0,
            guest: false,
        });
        block
    };
    let head = &block.public.head;
    head.busy.store(1, Relaxed);
    let index = BLOCKS.fetch_add(1, Relaxed);
    block.public.index.store(index, Relaxed);
    BY_INDEX.get(index as usize).inspect(|address| address.store(block.address(), Release));
    head.registers.store(block.address() + arch::REGISTERS_OFFSET as u64, Relaxed);
    let _ = segment::header().threads.fetch_update(Release, Acquire, |first| {
        head.next.store(first, Relaxed);
        Some(block.address())
    });
    block
}

fn block_at(address: u64) -> Option<&'static Block> {
    // SAFETY: the list holds only blocks, and they stay mapped.
    unsafe { (address as *const Block).as_ref() }
}

pub fn all() -> impl Iterator<Item = &'static Block> {
    core::iter::successors(block_at(segment::header().threads.load(Acquire)), |block| {
        block_at(block.public.head.next.load(Relaxed))
    })
}

pub fn by_index(index: u32) -> Option<&'static Public> {
    block_at(BY_INDEX.get(index as usize)?.load(Acquire)).map(|block| &block.public)
}

/// The threads that are running now.
pub fn running() -> impl Iterator<Item = &'static Public> {
    all().map(|block| &block.public).filter(|public| public.head.busy.load(Acquire) != 0)
}

pub fn live_count() -> u32 {
    LIVE.load(Relaxed)
}

/// Whether the process has ever had two threads at once.
pub fn several() -> bool {
    EVER_SEVERAL.load(Relaxed)
}
