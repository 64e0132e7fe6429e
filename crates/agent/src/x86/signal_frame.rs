//! Signal frames: the one that the kernel gives the agent, and the one that the agent builds for the program.

use super::stubs::{self, address};
use super::{Context, R9, R10, R11, RAX, RDI, RDX, RSI, RSP};
use crate::dispatch::Exit;
use crate::os;
use crate::signals::{Information, Stack};
use core::arch::asm;
use core::mem::offset_of;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// For each of the processor's registers, its index in a `sigcontext`.
const ORDER: [usize; 16] = [13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7];
const RED_ZONE: u64 = 128;
const TRAP_FLAG: u64 = 1 << 8;
const DIRECTION_FLAG: u64 = 1 << 10;
const ALIGNMENT_FLAG: u64 = 1 << 18;

/// The kernel's `struct ucontext`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct SignalContext {
    flags: u64,
    link: u64,
    pub stack: Stack,
    registers: [u64; 16],
    pc: u64,
    eflags: u64,
    segments: u64,
    error: u64,
    trap: u64,
    old_mask: u64,
    fault_address: u64,
    extended_state: u64,
    reserved: [u64; 8],
    pub mask: u64,
}

/// What the kernel writes about the extended state in the unused end of the `fxsave` area.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Description {
    magic: u32,
    extended_bytes: u32,
    features: u64,
    state_bytes: u32,
    padding: [u32; 7],
}

/// An `xsave` area, with room for the largest that a kernel uses.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C, align(64))]
struct ExtendedState {
    x87_control: [u32; 6],
    mxcsr: u32,
    mxcsr_mask: u32,
    x87: [u64; 16],
    xmm: [[u64; 2]; 16],
    unused: [u64; 6],
    description: Description,
    present: u64,
    header: [u64; 7],
    rest: [u8; 15 << 10],
}

const FIRST_MAGIC: u32 = 0x4650_5853;
const LAST_MAGIC: u32 = 0x4650_5845;
const LEGACY_BYTES: usize = offset_of!(ExtendedState, present);
const X87_AND_SSE: u64 = 3;
const SSE: u64 = 2;
const PROTECTION_KEYS: u64 = 1 << 9;

impl ExtendedState {
    /// Fills the area with the program's state, as the kernel does for a frame.
    fn save(&mut self, context: &Context, description: Description) -> Option<()> {
        let features = description.features;
        // SAFETY: the area is aligned and large enough.
        unsafe {
            asm!("xsave64 [{}]", in(reg) &raw mut *self, in("eax") features as u32, in("edx") (features >> 32) as u32)
        };
        (self.xmm, self.description) = (context.xmm, description);
        self.present |= X87_AND_SSE;
        LAST_MAGIC.write_to_prefix(self.as_mut_bytes().get_mut(description.state_bytes as usize..)?).ok()
    }

    fn load(&self, features: u64) {
        // SAFETY: the area is aligned, and its callers clear whatever would fault. The agent's own code does not
        // depend on the floating-point state.
        unsafe {
            asm!("xrstor64 [{}]", in(reg) self, in("eax") features as u32, in("edx") (features >> 32) as u32, clobber_abi("C"))
        };
    }
}

/// What the program's frame takes over from the kernel's.
#[derive(Clone, Copy, FromBytes)]
pub struct Interrupted {
    kernel: SignalContext,
    description: Description,
}

impl Interrupted {
    pub fn mask(&self) -> u64 {
        self.kernel.mask
    }

    fn with_registers_of(&self, context: &Context) -> SignalContext {
        let mut saved = SignalContext { pc: context.pc, eflags: context.flags, ..self.kernel };
        ORDER.iter().zip(context.registers).for_each(|(&index, value)| saved.registers[index] = value);
        saved
    }

    /// Leaves the agent for good. `mask` must let in a fatal signal that is pending, so that no instruction runs.
    pub fn return_to(&self, context: &Context, mask: u64) -> ! {
        let mut state = ExtendedState::new_zeroed();
        let extended_state = state.save(context, self.description).map_or(0, |()| &raw const state as u64);
        let saved = SignalContext { extended_state, mask, ..self.with_registers_of(context) };
        // SAFETY: the kernel finds the context at the stack pointer, and only reads it.
        unsafe {
            asm!("mov rsp, {}", "syscall", in(reg) &saved, in("eax") os::__NR_rt_sigreturn, options(noreturn));
        }
    }

    /// Undoes what translated code did to rsi for the instruction that faulted.
    pub fn restore_displaced(&self, context: &mut Context) {
        context.registers[RSI] = self.kernel.registers[ORDER[R11]];
    }
}

impl SignalContext {
    /// Where a frame has the interrupted code's address, stack pointer and frame pointer.
    pub const UNWIND_OFFSETS: [usize; 3] = [
        offset_of!(Self, pc),
        offset_of!(Self, registers) + 8 * ORDER[RSP],
        offset_of!(Self, registers) + 8 * ORDER[super::RBP],
    ];

    pub fn pc(&self) -> u64 {
        self.pc
    }

    pub fn interrupted(&self) -> Interrupted {
        let description = self.extended_state + offset_of!(ExtendedState, description) as u64;
        // SAFETY: the kernel has just written the state there.
        Interrupted { kernel: *self, description: unsafe { (description as *const Description).read() } }
    }

    /// Lets a guarded copy fail. Returns whether the fault was in one.
    pub fn fail_copy(&mut self) -> bool {
        let in_copy = self.pc == address(&stubs::memops_copy_access);
        if in_copy {
            self.pc = address(&stubs::memops_copy_failed);
        }
        in_copy
    }

    /// Turns alignment checks off, here and in the interrupted code, since neither the agent nor what it adds to the
    /// program is aligned. Returns whether they were on. Programs set the flag for a moment, to tell a 386 from a 486.
    pub fn stop_checking_alignment(&mut self) -> bool {
        if self.eflags & ALIGNMENT_FLAG == 0 {
            return false;
        }
        // SAFETY: only that flag changes.
        unsafe { asm!("pushfq", "btr qword ptr [rsp], {}", "popfq", const ALIGNMENT_FLAG.ilog2()) };
        self.eflags &= !ALIGNMENT_FLAG;
        true
    }

    /// Clears the trap flag, which would step through translated code. Returns whether it was set.
    pub fn stop_stepping(&mut self) -> bool {
        let stepping = self.eflags & TRAP_FLAG != 0;
        self.eflags &= !TRAP_FLAG;
        stepping
    }

    /// Where the kernel sees the program's system calls come from.
    pub fn after_program_syscall() -> u64 {
        address(&stubs::memops_syscall_made)
    }

    /// Keeps the thread from entering, or entering again, a system call that might never end.
    pub fn cancel_syscall(&mut self) {
        if (address(&stubs::memops_syscall_check)..address(&stubs::memops_syscall_made)).contains(&self.pc) {
            self.pc = address(&stubs::memops_syscall_not_made);
        }
    }

    /// Whether the fault is the agent's last instruction on the way to an address that is not canonical.
    pub fn is_leap(&self) -> bool {
        self.pc == address(&stubs::memops_leap)
    }

    /// Sends the thread from the faulting instruction into the agent.
    pub fn divert(&mut self) {
        self.registers[ORDER[R10]] = Exit::Fault.word(0);
        self.registers[ORDER[R11]] = self.pc;
        self.registers[ORDER[R9]] = 0;
        self.pc = address(&stubs::memops_exit);
    }
}

/// The kernel's `struct rt_sigframe`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct SignalFrame {
    restorer: u64,
    pub context: SignalContext,
    information: Information,
}

impl SignalFrame {
    /// The top of what a frame may use of the interrupted stack.
    pub fn below(stack_pointer: u64) -> u64 {
        stack_pointer.wrapping_sub(RED_ZONE)
    }

    pub fn new(context: &Context, from: &Interrupted, information: &Information, stack: Stack, restorer: u64) -> Self {
        Self {
            restorer,
            context: SignalContext { stack, ..from.with_registers_of(context) },
            information: *information,
        }
    }

    /// Writes the frame and the extended state within `room`, and starts the handler. Returns the frame's address.
    pub fn enter(
        mut self,
        context: &mut Context,
        from: &Interrupted,
        room: core::ops::Range<u64>,
        handler: u64,
    ) -> Option<u64> {
        let Description { features, extended_bytes, .. } = from.description;
        let mut state = ExtendedState::new_zeroed();
        state.save(context, from.description)?;

        self.context.extended_state = room.end.checked_sub(extended_bytes.into())? & !63;
        let frame = (self.context.extended_state.checked_sub(size_of::<Self>() as u64)? & !15).checked_sub(8)?;
        if frame < room.start {
            return None;
        }
        os::write(self.context.extended_state, &state.as_bytes()[..extended_bytes as usize])?;
        os::write(frame, &self)?;

        (state.present, state.mxcsr) = (0, 0x1f80);
        state.load(features & !PROTECTION_KEYS);
        context.xmm = Default::default();
        context.flags &= !DIRECTION_FLAG;
        context.pc = handler;
        context.registers[RAX] = 0;
        context.registers[RSP] = frame;
        context.registers[RDI] = self.information.signal as u64;
        context.registers[RSI] = frame + offset_of!(Self, information) as u64;
        context.registers[RDX] = frame + offset_of!(Self, context) as u64;
        Some(frame)
    }

    /// The address of the frame whose handler has returned.
    pub fn being_left(context: &Context) -> u64 {
        context.registers[RSP].wrapping_sub(8)
    }

    /// Gives the program the state in the frame, which its handler may have changed.
    pub fn leave(&self, context: &mut Context) -> Option<()> {
        let saved = &self.context;
        context.registers = ORDER.map(|index| saved.registers[index]);
        (context.pc, context.flags) = (saved.pc, saved.eflags & !TRAP_FLAG);
        if saved.eflags & TRAP_FLAG != 0 {
            crate::segment::report(memops_wire::Loss::Instruction);
        }
        if saved.extended_state == 0 {
            return Some(());
        }
        let mut state = ExtendedState::new_zeroed();
        os::read_bytes(saved.extended_state, &mut state.as_mut_bytes()[..LEGACY_BYTES])?;
        let Description { magic, mut features, state_bytes, .. } = state.description;
        if magic == FIRST_MAGIC {
            os::read_bytes(saved.extended_state, state.as_mut_bytes().get_mut(..state_bytes as usize)?)?;
        } else {
            (features, state.present) = (X87_AND_SSE, X87_AND_SSE);
        }
        (state.present, state.header) = (state.present & features, [0; 7]);
        state.mxcsr &= state.mxcsr_mask | 0xffbf;
        context.xmm = if state.present & SSE != 0 { state.xmm } else { Default::default() };
        state.load(features);
        Some(())
    }
}

/// The vsyscall page, which the kernel also serves by editing a fault's context.
impl Context {
    pub fn vsyscall_arguments(&self) -> [u64; 6] {
        [self.registers[RDI], self.registers[RSI], 0, 0, 0, 0]
    }

    pub fn return_from_vsyscall(&mut self, result: i64) {
        (self.registers[RAX], self.pc) = (result as u64, os::read(self.registers[RSP]).unwrap_or(0));
        self.registers[RSP] += 8;
    }
}
