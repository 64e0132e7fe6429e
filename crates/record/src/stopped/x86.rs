//! The program's registers in a thread, from the processor and from the agent's block for that thread.

use super::{Activity, Memory, Thread};
use memops_sys::trace::Registers;
use memops_wire::{self as wire, ThreadHead};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use zerocopy::{FromBytes, IntoBytes};

const RAX: usize = 0;
const RSP: usize = 4;
const BORROWED: Range<usize> = 9..12;
/// What the routines of translated code may have moved to the block besides.
const SPILLED: Range<usize> = 0..3;
const CALLEE_SAVED: [usize; 6] = [3, 5, 12, 13, 14, 15];
const SYSCALL_ARGUMENTS: [usize; 6] = [7, 6, 2, 10, 8, 9];

/// What [`ThreadHead::registers`] points to.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Saved {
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

pub fn read_block(memory: &impl Memory, address: u64) -> Option<(ThreadHead, Saved)> {
    let head = ThreadHead::read_from_bytes(&memory.value::<[u8; size_of::<ThreadHead>()]>(address)?).ok()?;
    let saved = memory.value(head.registers.load(Relaxed))?;
    Some((head, saved))
}

impl Processor {
    /// The address of the thread's block.
    pub fn block(&self) -> u64 {
        self.general.gs_base
    }

    fn is_in_agent(&self) -> bool {
        wire::AREA.contains(&self.general.rsp)
    }

    /// Whether the agent is making the program's call, or has parked the thread at it.
    fn is_in_call(&self, saved: &Saved) -> bool {
        let number = self.general.orig_rax as i64;
        self.is_in_agent() && number >= 0 && (number == saved.general[RAX] as i64 || number == libc::SYS_pause)
    }

    pub fn midway(&self, memory: &impl Memory) -> Option<Midway> {
        let (head, saved) = read_block(memory, self.block())?;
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

/// The thread as it is if it is in a system call.
pub fn from_block(head: &ThreadHead, saved: &Saved) -> Thread {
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

pub fn add_processor(thread: &mut Thread, processor: &Processor, saved: &Saved, memory: &impl Memory) {
    if processor.is_in_call(saved) {
        return;
    }
    thread.activity = Activity::Running;
    let Registers { rip, rsp, gs_base, .. } = processor.general;
    if processor.is_in_agent() {
        // The agent may have pushed the callee-saved registers on its own stack, which ends at the block.
        thread.registers.extend(memory.words(rsp..gs_base.min(wire::AREA.end)).map(|(_, value)| value));
    } else {
        (thread.registers, thread.stack_pointer) = (saved.general[BORROWED].into(), rsp);
        if (wire::IMAGE..wire::CODE).contains(&rip) {
            thread.registers.extend(&saved.general[SPILLED]);
        }
    }
    thread.registers.extend(processor.values().chain([saved.spill]));
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::FromZeros;

    #[test]
    fn a_register_that_a_routine_has_spilled_is_still_the_programs() {
        let has_rcx = |rip: u64| {
            let mut saved = Saved::new_zeroed();
            saved.general[1] = 0x1234;
            let mut thread = from_block(&ThreadHead::new_zeroed(), &saved);
            let general = Registers { rip, rsp: 0x7000, ..NO_REGISTERS };
            add_processor(
                &mut thread,
                &Processor { general, vectors: [0; 32] },
                &saved,
                &crate::stopped::Fake::default(),
            );
            thread.registers.contains(&0x1234)
        };
        assert!(has_rcx(wire::IMAGE + 0x100));
        // Elsewhere the block has an old value, which would hide a leak.
        assert!(!has_rcx(wire::CODE + 0x100));
    }

    #[rustfmt::skip]
    const NO_REGISTERS: Registers = Registers {
        r15: 0, r14: 0, r13: 0, r12: 0, rbp: 0, rbx: 0, r11: 0, r10: 0, r9: 0, r8: 0, rax: 0, rcx: 0, rdx: 0, rsi: 0,
        rdi: 0, orig_rax: 0, rip: 0, cs: 0, eflags: 0, rsp: 0, ss: 0, fs_base: 0, gs_base: 0, ds: 0, es: 0, fs: 0, gs: 0,
    };
}
