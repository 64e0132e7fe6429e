//! The program's registers in each thread, from the processor and from the agent's block for that thread.

use super::tracer::Held;
use super::{Ending, Memory};
use memops_sys::trace::Registers;
use memops_wire::{self as wire, ThreadHead};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::{FromBytes, IntoBytes};

/// Bounds the walk of a list that the program has overwritten.
const MOST_THREADS: usize = 1 << 20;
const RAX: usize = 0;
const RSP: usize = 4;
const BORROWED: Range<usize> = 9..12;
const CALLEE_SAVED: [usize; 6] = [3, 5, 12, 13, 14, 15];
const SYSCALL_ARGUMENTS: [usize; 6] = [7, 6, 2, 10, 8, 9];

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

/// What [`ThreadHead::registers`] points to.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Saved {
    general: [u64; 16],
    spill: u64,
    flags: u64,
    pc: u64,
    fs_base: u64,
}

/// What a stopped thread is in the middle of.
#[derive(Clone, Copy)]
pub enum Midway {
    /// The agent's work, where stale values count among its registers.
    Agent,
    /// A `realloc`, where the scan could miss the block's pointers.
    Resize,
}

pub struct Processor {
    pub general: Registers,
    pub vectors: [u64; 32],
}

fn read_block(memory: &impl Memory, address: u64) -> Option<(ThreadHead, Saved)> {
    let head = ThreadHead::read_from_bytes(&memory.value::<[u8; size_of::<ThreadHead>()]>(address)?).ok()?;
    let saved = memory.value(head.registers.load(Relaxed))?;
    Some((head, saved))
}

impl Processor {
    fn is_in_agent(&self) -> bool {
        wire::AREA.contains(&self.general.rsp)
    }

    /// Whether the agent is making the program's call, or has parked the thread at it.
    fn is_in_call(&self, saved: &Saved) -> bool {
        let number = self.general.orig_rax as i64;
        self.is_in_agent() && number >= 0 && (number == saved.general[RAX] as i64 || number == libc::SYS_pause)
    }

    pub fn midway(&self, memory: &impl Memory) -> Option<Midway> {
        let (head, saved) = read_block(memory, self.general.gs_base)?;
        let waits = matches!(self.general.orig_rax as i64, libc::SYS_futex | libc::SYS_pause);
        if waits && (wire::SEGMENT..wire::NEXT_SEGMENT).contains(&self.general.rdi) {
            return None;
        }
        // One that waits for a lock has not given up the old block yet.
        if head.resizing[0].load(Relaxed) != 0 && !waits {
            return Some(Midway::Resize);
        }
        (self.is_in_agent() && !self.is_in_call(&saved)).then_some(Midway::Agent)
    }

    fn values(&self) -> impl Iterator<Item = u64> {
        let Registers { rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, .. } = self.general;
        [rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15].into_iter().chain(self.vectors)
    }
}

/// The live threads, and whether the process has ever had two.
pub fn list(memory: &impl Memory, first: u64, held: &[Held], ending: Option<Ending>) -> (Vec<Thread>, bool) {
    let stopped = held.iter().filter_map(|held| held.processor.as_ref());
    let processors: FxHashMap<u64, &Processor> = stopped.map(|it| (it.general.gs_base, it)).collect();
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

/// The thread as it is if it is in a system call.
fn from_block(head: &ThreadHead, saved: &Saved) -> Thread {
    let [start, size] = head.resizing.each_ref().map(|word| word.load(Relaxed));
    Thread {
        activity: Activity::Call {
            pc: saved.pc,
            number: saved.general[RAX] as i64,
            arguments: SYSCALL_ARGUMENTS.map(|register| saved.general[register]),
            callee_saved: CALLEE_SAVED.map(|register| saved.general[register]),
        },
        registers: saved.general.into(),
        stack_pointer: saved.general[RSP],
        thread_pointer: saved.fs_base,
        signal_stack: head.signal_stack[0].load(Relaxed),
        resizing: if start == 0 { 0..0 } else { start..start.saturating_add(size) },
    }
}

fn add_processor(thread: &mut Thread, processor: &Processor, saved: &Saved, memory: &impl Memory) {
    if processor.is_in_call(saved) {
        return;
    }
    thread.activity = Activity::Running;
    let Registers { rsp, gs_base, .. } = processor.general;
    if processor.is_in_agent() {
        // The agent may have pushed the callee-saved registers on its own stack, which ends at the block.
        thread.registers.extend(memory.words(rsp..gs_base.min(wire::AREA.end)).map(|(_, value)| value));
    } else {
        (thread.registers, thread.stack_pointer) = (saved.general[BORROWED].into(), rsp);
    }
    thread.registers.extend(processor.values().chain([saved.spill]));
}
