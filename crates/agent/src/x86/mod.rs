//! Everything that depends on x86-64.
//!
//! Translated code keeps the program's registers in the processor, except r9, r10 and r11. Their values live in the
//! thread's [`Context`]: an instruction that uses one loads it first and stores it after. So those three are free for
//! counting and for branches at any point, and a fault finds the whole of the program's state in known places.

mod branch;
mod counting;
mod cpuid;
mod decode;
mod emit;
mod inline;
mod locks;
mod lookup;
mod neighbours;
mod operand;
mod routines;
mod sets;
mod signal_frame;
mod stubs;
mod translate;
mod unwind;
mod vector;

pub use branch::{Landing, entry_of, patch};
pub use cpuid::answer_cpuid;
pub use decode::MOST_INSTRUCTIONS;
pub use lookup::{LOOKUP_BYTES, Lookup, Returns};
pub use sets::{move_to_front, position, prefetch, prefetch_to_write};
pub use signal_frame::{Interrupted, SignalContext, SignalFrame};
pub use stubs::{NOT_MADE, clone_thread, exit_thread, guarded_copy, program_syscall, run_on_own_stack, signal_entry};
pub use translate::{LARGEST_SOURCE, LARGEST_TRANSLATION, Source, translate};
pub use unwind::{Frame, Rule};
pub use vector::pieces as vector_pieces;

use crate::os;
use crate::thread::{Block, Thread};
use core::arch::asm;
use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;
const RBX: usize = 3;
const RSP: usize = 4;
const RBP: usize = 5;
const RSI: usize = 6;
const RDI: usize = 7;
const R8: usize = 8;
const R9: usize = 9;
const R10: usize = 10;
const R11: usize = 11;

const CALL_ARGUMENTS: [usize; 4] = [RDI, RSI, RDX, RCX];
const SYSCALL_ARGUMENTS: [usize; 6] = [RDI, RSI, RDX, R10, R8, R9];
const SYSCALL_BYTES: u64 = 2;

const THREAD: usize = offset_of!(Block, own);
const CONTEXT: usize = THREAD + offset_of!(Thread, context);
pub const REGISTERS_OFFSET: usize = CONTEXT + offset_of!(Context, registers);

/// The program's state in one thread.
#[derive(Clone, Default)]
#[repr(C, align(64))]
pub struct Context {
    registers: [u64; 16],
    /// Where translated code keeps rax while rax holds the flags.
    spill: u64,
    flags: u64,
    pub pc: u64,
    /// The program's segment bases. The processor's `%gs` is the agent's.
    pub fs_base: u64,
    pub gs_base: u64,
    /// rsi and rdi before a string instruction.
    string_pointers: [u64; 2],
    /// The code at `pc` runs inside a hooked function.
    pub bare: bool,
    xmm: [[u64; 2]; 16],
    /// The index and mask operands of a vector access.
    indexes: [u64; 8],
    mask: [u64; 4],
}

impl Context {
    pub fn start_program(&mut self, pc: u64, stack_pointer: u64) {
        self.pc = pc;
        self.registers[RSP] = stack_pointer;
    }

    pub fn stack_pointer(&self) -> u64 {
        self.registers[RSP]
    }

    pub fn set_stack_pointer(&mut self, value: u64) {
        self.registers[RSP] = value;
    }

    /// The result of the function that just returned.
    pub fn result(&self) -> u64 {
        self.registers[RAX]
    }

    /// The frame of the code at `pc`, which is a return address or follows a system call.
    pub fn frame(&self) -> Frame {
        Frame { pc: self.pc, sp: self.registers[RSP], bp: self.registers[RBP], interrupted: false }
    }

    /// At a function's first instruction, its caller's frame.
    pub fn caller_frame(&self) -> Frame {
        let sp = self.registers[RSP];
        // SAFETY: a function has just been entered, so its return address is there.
        Frame { pc: unsafe { (sp as *const u64).read_unaligned() }, sp: sp + 8, ..self.frame() }
    }

    /// Whether a function that was entered with this stack pointer has just returned, and was not jumped out of.
    pub fn returned_from(&self, entry_stack_pointer: u64) -> bool {
        self.registers[RSP] == entry_stack_pointer + 8
    }

    pub fn syscall(&self) -> (u64, [u64; 6]) {
        (self.registers[RAX], SYSCALL_ARGUMENTS.map(|register| self.registers[register]))
    }

    /// Steps over the system call at `pc`, as the processor and the kernel would.
    pub fn finish_syscall(&mut self, result: i64) {
        self.pc += SYSCALL_BYTES;
        self.registers[RAX] = result as u64;
        self.registers[RCX] = self.pc;
        self.registers[R11] = self.flags;
    }

    /// The address of a client request's words.
    pub fn client_request(&self) -> u64 {
        self.registers[RAX]
    }

    /// The bytes that a string instruction went over, through its source or its destination register.
    pub fn string_range(&self, destination: bool, element: u64) -> core::ops::Range<u64> {
        let before = self.string_pointers[usize::from(destination)];
        let after = self.registers[if destination { RDI } else { RSI }];
        if after >= before { before..after } else { after + element..before + element }
    }
}

/// # Safety
/// As for [`os::call`].
pub unsafe fn raw_syscall(number: u64, [a, b, c, d, e, f]: [u64; 6]) -> i64 {
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

const ARCH_SET_GS: u64 = 0x1001;
const ARCH_SET_FS: u64 = 0x1002;
const ARCH_GET_GS: u64 = 0x1004;
const ARCH_SHSTK_ENABLE: u64 = 0x5001;

pub fn set_thread_block(address: u64) {
    // SAFETY: nothing in the agent relied on the old base.
    unsafe { os::call(os::__NR_arch_prctl, [ARCH_SET_GS, address]) };
}

/// Stands in for `arch_prctl`, since `%gs` is the agent's and translated returns do not use a shadow stack.
pub fn arch_prctl(context: &mut Context, arguments: [u64; 6]) -> i64 {
    let [operation, value, ..] = arguments;
    match operation {
        ARCH_SET_GS if value >> 47 != 0 => os::error(os::EPERM),
        ARCH_SET_GS => (context.gs_base = value, 0).1,
        ARCH_GET_GS => os::write(value, &context.gs_base).map_or(os::error(os::EFAULT), |()| 0),
        ARCH_SHSTK_ENABLE => os::error(os::EOPNOTSUPP),
        _ => {
            let result = program_syscall(os::__NR_arch_prctl.into(), &arguments);
            if operation == ARCH_SET_FS && result == 0 {
                context.fs_base = value;
            }
            result
        }
    }
}

/// The block of the thread that is running, once it is installed.
pub fn current_block() -> &'static Block {
    let address: *const Block;
    // SAFETY: the block holds its own address, and stays mapped.
    unsafe {
        asm!("mov {}, gs:[{}]", out(reg) address, const THREAD + offset_of!(Thread, block), options(nostack, readonly));
        &*address
    }
}

fn has_bmi2() -> bool {
    // The instruction that asks traps in a virtual machine.
    static FEATURES: AtomicU32 = AtomicU32::new(0);
    if FEATURES.load(Relaxed) == 0 {
        let known = core::arch::x86_64::__cpuid(0).eax >= 7;
        FEATURES.store(1 | if known { core::arch::x86_64::__cpuid_count(7, 0).ebx } else { 0 }, Relaxed);
    }
    FEATURES.load(Relaxed) & 1 << 8 != 0
}

pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() >> memops_wire::TICK_SHIFT }
}

/// The hash that translated code computes too.
pub fn hash(value: u64) -> u32 {
    let mut sum = 0u64;
    // SAFETY: the recorder checks that the processor has SSE 4.2.
    unsafe { asm!("crc32 {}, {}", inout(reg) sum, in(reg) value, options(pure, nomem, nostack, preserves_flags)) };
    sum as u32
}
