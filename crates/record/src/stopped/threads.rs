//! The program's threads, from the agent's list of their blocks.

use super::tracer::Held;
use super::x86::{Processor, add_processor, from_block, read_block};
use super::{Ending, Memory};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Bounds the walk of a list that the program has overwritten.
const MOST_THREADS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// In the system call at `pc`.
    Call {
        pc: u64,
        number: i64,
        arguments: [u64; 6],
        callee_saved: [u64; 6],
    },
    Running,
    /// It could not be stopped, so its registers and its stack pointer may be old.
    Loose,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub activity: Activity,
    /// Every value that may be in one of the program's registers.
    pub registers: Vec<u64>,
    pub stack_pointer: u64,
    pub thread_pointer: u64,
    pub signal_stack: u64,
    /// The block that a `realloc` is working on, which is not among the live ones meanwhile.
    pub resizing: Range<u64>,
}

/// The live threads, and whether the process has ever had two.
pub fn list(memory: &impl Memory, first: u64, held: &[Held], ending: Option<Ending>) -> (Vec<Thread>, bool) {
    let stopped = held.iter().filter_map(|held| held.processor.as_ref());
    let processors: FxHashMap<u64, &Processor> = stopped.map(|it| (it.block(), it)).collect();
    let any_loose = held.iter().any(|held| held.loose);
    let (mut address, mut blocks, mut threads) = (first, 0, Vec::new());
    while let Some((head, saved)) = read_block(memory, address).filter(|_| blocks < MOST_THREADS) {
        if head.busy.load(Relaxed) != 0 {
            let mut thread = from_block(&head, &saved);
            match (ending.filter(|ending| ending.own_tid == head.tid.load(Relaxed)), processors.get(&address)) {
                (Some(ending), _) if ending.by_signal => thread.activity = Activity::Running,
                (Some(_), _) => {}
                (None, Some(processor)) => add_processor(&mut thread, processor, &saved, memory),
                // This one sleeps in the kernel, is about to start, or is a `vfork` child.
                (None, None) => thread.activity = if any_loose { Activity::Loose } else { Activity::Running },
            }
            threads.push(thread);
        }
        (address, blocks) = (head.next.load(Relaxed), blocks + 1);
    }
    (threads, blocks > 1)
}
