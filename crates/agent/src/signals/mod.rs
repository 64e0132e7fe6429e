//! The program's signals.
//!
//! The kernel runs the agent's handler, which notes the signal, blocks the rest and lets the thread go on to a block
//! boundary. There the agent builds the frame that the kernel would have built, and starts the program's handler.
//! At all other times the thread's real mask is the program's, so the kernel picks threads and queues as it always
//! does. Of the signals with their default action, only the fatal ones reach the agent: see [`ending`].

mod actions;
pub mod ending;

pub use actions::{start, swap_action};

use crate::arch::{Interrupted, SignalContext, SignalFrame};
use crate::code_cache::{self, CACHE};
use crate::sync::Mutex;
use crate::thread::{self, Block, Thread};
use crate::{count, hooks, os, segment};
use actions::{Action, Actions, DEFAULT, IGNORE, SIGNALS};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const FAULTS: u64 = bit(os::SIGSEGV) | bit(os::SIGBUS) | bit(os::SIGILL) | bit(os::SIGFPE) | bit(os::SIGTRAP);
/// How many interrupted hooks are remembered, for handlers that nest or never return.
const SUSPENDED_HOOKS: usize = 16;

const fn bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

/// The kernel's `siginfo_t`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Information {
    pub signal: u32,
    errno: i32,
    code: i32,
    padding: i32,
    address: u64,
    rest: [u64; 13],
}

/// The kernel's `stack_t`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Stack {
    pub start: u64,
    pub flags: u32,
    pub padding: u32,
    pub size: u64,
}

impl Stack {
    pub const DISABLED: Self = Self { start: 0, flags: os::SS_DISABLE, padding: 0, size: 0 };

    /// Whether the kernel would say that a thread with this stack pointer is on it.
    pub fn holds(&self, stack_pointer: u64) -> bool {
        self.flags & os::SS_AUTODISARM == 0 && stack_pointer > self.start && stack_pointer - self.start <= self.size
    }
}

#[derive(Clone, Copy)]
struct Signal {
    information: Information,
    interrupted: Interrupted,
    is_fault: bool,
}

/// The signal that waits. The handler writes it only while [`thread::SIGNAL`] is clear, and the thread reads it only
/// while that is set.
pub struct Captured(UnsafeCell<Signal>);

pub struct Local {
    pub actions: Arc<Actions>,
    pub stack: Stack,
    /// The mask of the interrupted `sigsuspend` or the like, on which the handler's mask builds.
    pub temporary_mask: Option<u64>,
    /// The mask that a new thread takes once it can handle signals.
    pub first_mask: u64,
    /// By the address of the frame: the hooked function that the signal interrupted, and where.
    suspended: Vec<(u64, u64, hooks::Active)>,
}

impl Local {
    pub fn new() -> Self {
        Self::with(Arc::new(Mutex::new([None; SIGNALS])), 0)
    }

    pub fn with(actions: Arc<Actions>, first_mask: u64) -> Self {
        Self { actions, stack: Stack::DISABLED, temporary_mask: None, first_mask, suspended: Vec::new() }
    }
}

pub fn set_stack(thread: &mut Thread, stack: Stack) {
    thread.signals.stack = stack;
    let published = &thread.public().head.signal_stack;
    published[0].store(stack.start, Relaxed);
    published[1].store(stack.size, Relaxed);
}

/// The handler that the kernel runs, on the agent's signal stack and with every signal blocked.
pub extern "C" fn on_signal(signal: u32, information: &Information, context: &mut SignalContext, block: &Block) {
    if context.stop_checking_alignment() && signal == os::SIGBUS && information.code == os::BUS_ADRALN as i32 {
        return;
    }
    let is_fault = bit(signal) & FAULTS != 0 && information.code > 0;
    if is_fault && context.fail_copy() {
        return;
    }
    if is_fault && signal == os::SIGTRAP && context.stop_stepping() {
        return segment::report(memops_wire::Loss::Instruction);
    }
    let pc = context.pc();
    if is_fault && memops_wire::AREA.contains(&pc) && !code_cache::contains(pc) && !context.is_leap() {
        let at = pc - memops_wire::IMAGE;
        os::fail(format_args!(
            "it got signal {signal} at its offset {at:#x}, for the address {:#x}",
            information.address
        ));
    }
    if block.public.attention.load(Acquire) & thread::SIGNAL == 0 {
        let captured = Signal { information: *information, interrupted: context.interrupted(), is_fault };
        // SAFETY: see `Captured`.
        unsafe { block.public.captured.0.get().write(captured) };
        block.public.attention.fetch_or(thread::SIGNAL, Release);
        ending::note(&block.public, signal, is_fault);
        // Faults stay as they were, since the kernel kills a thread that has one while it is blocked.
        context.mask |= !FAULTS;
    } else if !is_fault {
        context.mask |= bit(signal);
        send_again(information);
    }
    // A fault behind a waiting signal comes again after that signal's handler.
    if is_fault { context.divert() } else { context.cancel_syscall() }
}

fn send_again(information: &Information) {
    let arguments =
        [os::pid().into(), os::tid().into(), information.signal.into(), core::ptr::from_ref(information) as u64];
    // SAFETY: the kernel only reads the information.
    unsafe {
        // A full queue refuses a real-time signal with information, but never one without.
        if os::failed(os::call(os::__NR_rt_tgsigqueueinfo, arguments)) {
            os::call(os::__NR_kill, [os::pid().into(), information.signal.into()]);
        }
    }
}

fn captured(thread: &Thread) -> Signal {
    // SAFETY: see `Captured`.
    unsafe { thread.public().captured.0.get().read() }
}

/// Sets the context to the program's instruction that faulted at this address.
pub fn locate_fault(thread: &mut Thread, address: u64) {
    if code_cache::contains(address) {
        let (location, mark) = CACHE.lock().origin(address);
        (thread.context.pc, thread.context.bare) = (location.pc, location.bare);
        if mark.displaced {
            captured(thread).interrupted.restore_displaced(&mut thread.context);
        }
    }
}

/// Blocks every signal and returns the program's mask, unless a signal waits and must be delivered first.
pub fn block_all(thread: &Thread) -> Option<u64> {
    let mask = os::swap_signal_mask(!0);
    if thread.signal_waits() {
        os::swap_signal_mask(mask);
        return None;
    }
    Some(mask)
}

/// Starts the program's handler for the signal that waits.
pub fn deliver(thread: &mut Thread) {
    let mut signal = captured(thread);
    let number = signal.information.signal;
    let names_code = signal.information.code > 0 && (signal.is_fault || number == os::SIGSYS);
    let address = signal.information.address;
    if names_code && (code_cache::contains(address) || address == SignalContext::after_program_syscall()) {
        signal.information.address = thread.context.pc;
    }
    let saved_mask = signal.interrupted.mask();
    let mut mask = thread.signals.temporary_mask.take().unwrap_or(saved_mask);
    let action = swap_action(thread, number, None).unwrap_or(Action::new_zeroed());
    let fatal = action.is_fatal(number) || (signal.is_fault && action.handler == IGNORE);
    if ending::is_claimed_by(thread) || (fatal && !ending::is_spared(signal.is_fault)) {
        die(thread, &signal);
    }
    if action.handler <= IGNORE {
        mask = saved_mask;
        if action.handler == DEFAULT && !fatal {
            // The handler went while the signal waited, so the kernel takes the default action.
            send_again(&signal.information);
        }
    } else if enter_handler(thread, &signal, &action).is_some() {
        mask |= action.mask | if action.has(os::SA_NODEFER) { 0 } else { bit(number) };
        if action.has(os::SA_RESETHAND) {
            let _ = swap_action(thread, number, Some(Action { handler: DEFAULT, ..action }));
        }
    } else {
        mask = raise_bad_frame(thread, mask, number == os::SIGSEGV);
    }
    thread.public().attention.fetch_and(!thread::SIGNAL, Release);
    os::swap_signal_mask(mask);
}

/// Has the kernel end the process by this signal, with the program's own registers for a core dump.
fn die(thread: &mut Thread, signal: &Signal) -> ! {
    let number = signal.information.signal;
    os::swap_signal_mask(!0);
    count::settle(thread);
    ending::announce(thread, 128 + number, number);
    actions::leave_to_kernel(number);
    send_again(&signal.information);
    signal.interrupted.return_to(&thread.context, !bit(number))
}

/// Queues the SIGSEGV with which the kernel answers an unusable frame, and returns the mask that lets it in.
fn raise_bad_frame(thread: &Thread, mask: u64, fatal: bool) -> u64 {
    os::swap_signal_mask(!0);
    if fatal || mask & bit(os::SIGSEGV) != 0 {
        let _ = swap_action(thread, os::SIGSEGV, Some(Action::new_zeroed()));
    }
    send_again(&Information { signal: os::SIGSEGV, ..Information::new_zeroed() });
    mask & !bit(os::SIGSEGV)
}

fn enter_handler(thread: &mut Thread, signal: &Signal, action: &Action) -> Option<()> {
    let (stack, pc) = (thread.signals.stack, thread.context.pc);
    let top = SignalFrame::below(thread.context.stack_pointer());
    let room = if stack.holds(top) {
        stack.start..top
    } else if action.has(os::SA_ONSTACK) && stack.size != 0 {
        stack.start..stack.start + stack.size
    } else {
        0..top
    };
    let frame = SignalFrame::new(&thread.context, &signal.interrupted, &signal.information, stack, action.restorer);
    let address = frame.enter(&mut thread.context, &signal.interrupted, room, action.handler)?;
    if stack.flags & os::SS_AUTODISARM != 0 {
        set_stack(thread, Stack::DISABLED);
    }
    let suspended = &mut thread.signals.suspended;
    suspended.retain(|(frame, ..)| *frame != address);
    if core::mem::take(&mut thread.context.bare) {
        suspended.drain(..suspended.len().saturating_sub(SUSPENDED_HOOKS));
        suspended.push((address, pc, thread.hook));
    }
    Some(())
}

/// `rt_sigreturn`, with every signal blocked. An unreadable frame is fatal, as it is natively.
pub fn leave_handler(thread: &mut Thread, mask: u64) {
    let address = SignalFrame::being_left(&thread.context);
    let Some(frame) = os::read::<SignalFrame>(address).filter(|frame| frame.leave(&mut thread.context).is_some())
    else {
        os::swap_signal_mask(raise_bad_frame(thread, mask, true));
        return;
    };
    let _ = change_stack(thread, frame.context.stack);
    let suspended = &mut thread.signals.suspended;
    let hook = suspended.iter().position(|(frame, ..)| *frame == address).map(|index| suspended.remove(index));
    thread.context.bare = false;
    if let Some((_, _, hook)) = hook.filter(|(_, pc, _)| *pc == thread.context.pc) {
        (thread.hook, thread.context.bare) = (hook, true);
    }
    os::swap_signal_mask(frame.context.mask);
}

/// The setting half of `sigaltstack`.
pub fn change_stack(thread: &mut Thread, new: Stack) -> Result<(), i64> {
    if thread.signals.stack.holds(thread.context.stack_pointer()) {
        return Err(os::error(os::EPERM));
    }
    match new.flags & !os::SS_AUTODISARM {
        os::SS_DISABLE => set_stack(thread, Stack { flags: new.flags, ..Stack::DISABLED }),
        0 | os::SS_ONSTACK if new.size < os::MINSIGSTKSZ.into() => return Err(os::error(os::ENOMEM)),
        0 | os::SS_ONSTACK => set_stack(thread, Stack { padding: 0, ..new }),
        _ => return Err(os::error(os::EINVAL)),
    }
    Ok(())
}
