//! A process with its threads stopped: its memory, its live blocks and its registers.

mod blocks;
mod memory;
mod shadow;
mod stat;
mod threads;
mod tracer;
mod x86;

pub use blocks::{Block, Blocks};
#[cfg(test)]
pub use memory::Fake;
pub use memory::{Memory, ProcessMemory};
pub use shadow::cell_at;
pub use stat::Stat;
pub use threads::{Activity, Thread};
pub use tracer::live_threads;

use crate::procfs::{self, Mapping};
use memops_wire::{self as wire, Header};
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use tracer::Tracer;
use zerocopy::IntoBytes;

/// Far above the kernel's limit on mappings, which bounds a list that the program has not overwritten.
const MOST_RANGES: u64 = 1 << 22;

/// The thread that has announced the end of its process, and waits for the recorder.
#[derive(Clone, Copy)]
pub struct Ending {
    /// As the thread knows itself.
    pub own_tid: u32,
    pub by_signal: bool,
}

/// The threads go on when this is dropped.
pub struct Stopped {
    /// A live thread, under whose id `/proc` describes the process.
    pub tid: u32,
    pub memory: ProcessMemory,
    /// Without the agent's.
    pub mappings: Vec<Mapping>,
    /// What was mapped inside an allocator, in order.
    pub heap_space: Vec<Range<u64>>,
    pub blocks: Blocks,
    pub threads: Vec<Thread>,
    /// Whether the process has ever had a second thread.
    pub had_threads: bool,
    /// If the main thread has finished, the stack pointer that it started with.
    pub finished_main: Option<u64>,
    _tracer: Option<Tracer>,
}

impl Stopped {
    pub fn of(pid: u32, header: &Header, ending: Option<Ending>) -> io::Result<Self> {
        let live = tracer::live_threads(pid);
        let tid = *live.first().ok_or_else(ended)?;
        let memory = ProcessMemory::open(tid)?;
        let (tracer, held) = if ending.is_some() && live.len() == 1 {
            (None, Vec::new())
        } else {
            header.mailbox.stops.fetch_add(1, SeqCst);
            header.mailbox.stopping.store(1, SeqCst);
            let stopped = ProcessMemory::open(tid).and_then(|memory| Tracer::stop(pid, memory));
            header.mailbox.stopping.store(0, SeqCst);
            memops_sys::shared::wake(&header.mailbox.stopping);
            let (tracer, held) = stopped?;
            (Some(tracer), held)
        };
        // The first one may have ended since.
        let tid = held.iter().find(|held| held.processor.is_some()).map_or(tid, |held| held.tid);
        let mut mappings = procfs::mappings(tid)?;
        mappings.retain(|mapping| !wire::AREA.contains(&mapping.start) && mapping.start >> wire::FOLDED_SHIFT == 0);
        let (threads, had_threads) = threads::list(&memory, header.threads.load(Relaxed), &held, ending);
        Ok(Self {
            tid,
            heap_space: heap_space(&memory, header),
            blocks: shadow::live_blocks(&memory, &mappings, header.generation.load(Relaxed)),
            memory,
            mappings,
            threads,
            had_threads,
            finished_main: (!tracer::is_live(pid))
                .then(|| Stat::of(tid))
                .flatten()
                .map(|stat| stat.first_stack_pointer),
            _tracer: tracer,
        })
    }

    /// Fails if the process has been killed, after which its memory reads as empty.
    pub fn check_alive(&self) -> io::Result<()> {
        self.memory.value::<u64>(wire::IMAGE).map(drop).ok_or_else(ended)
    }
}

fn ended() -> io::Error {
    io::Error::from_raw_os_error(libc::ESRCH)
}

fn heap_space(memory: &impl Memory, header: &Header) -> Vec<Range<u64>> {
    let [address, length] = header.heap_space.each_ref().map(|word| word.load(Relaxed));
    let mut pairs = vec![[0u64; 2]; length.min(MOST_RANGES) as usize];
    memory.read(address, pairs.as_mut_bytes());
    pairs.sort_unstable();
    pairs.into_iter().map(|[start, end]| start..end).filter(|range| !range.is_empty()).collect()
}
