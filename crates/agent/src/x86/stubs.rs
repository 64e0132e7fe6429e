//! The ways between translated code, the kernel and the agent's Rust.
//!
//! Translated code jumps here with an [`Exit`] in r10, a value in r11 and, if it wants to go on where it was, an
//! address in r9. The thread's block is also the top of its stack, so the stubs address it from rsp.

use super::lookup::{self, Returns};
use super::{CONTEXT, Context, THREAD};
use crate::dispatch::{self, Exit};
use crate::thread::{self, Block, Public, Thread};
use crate::{count, hooks, os, signals};
use core::arch::global_asm;
use core::mem::offset_of;

pub const ATTENTION: usize = offset_of!(Block, public) + offset_of!(Public, attention);
pub const HOOK: usize = THREAD + offset_of!(Thread, hook);

/// The result of a system call that a signal came before, or that the kernel wants restarted after the handler.
pub const NOT_MADE: i64 = -512;

global_asm!(
    include_str!("stubs.s"),
    block = const THREAD + offset_of!(Thread, block),
    registers = const super::REGISTERS_OFFSET,
    flags = const CONTEXT + offset_of!(Context, flags),
    xmm = const CONTEXT + offset_of!(Context, xmm),
    attention = const ATTENTION,
    signal = const thread::SIGNAL,
    watch_return = const HOOK + offset_of!(hooks::Active, hook) + offset_of!(hooks::Hook, watch_return),
    origin = const lookup::origin(false),
    bare_origin = const lookup::origin(true),
    table = const memops_wire::CODE + lookup::table(false) - lookup::origin(false),
    bare_table = const memops_wire::CODE + lookup::table(true) - lookup::origin(true),
    checked_address = const lookup::CHECKED_ADDRESS,
    check_bytes = const lookup::CHECK_BYTES,
    returns = const Returns::offset_at_return(false),
    origin_of_returns = const lookup::origin_of_returns(false),
    jump = const Exit::Jump.word(0),
    bare_jump = const Exit::Jump.word(1),
    not_made = const NOT_MADE,
    sys_exit = const os::__NR_exit,
    sys_sigreturn = const os::__NR_rt_sigreturn,
    on_exit = sym dispatch::on_exit,
    on_access = sym count::on_access,
    on_hook_entry = sym hooks::on_entry,
    on_hook_return = sym hooks::on_return,
    on_signal = sym signals::on_signal,
);

type Start = extern "C" fn(&Block) -> u64;

unsafe extern "C" {
    pub safe static memops_exit: u8;
    pub safe static memops_access: u8;
    pub safe static memops_search: u8;
    pub safe static memops_bare_search: u8;
    pub safe static memops_hook_entry: u8;
    pub safe static memops_hook_return: u8;
    pub safe static memops_leap: u8;
    pub safe static memops_syscall_check: u8;
    pub safe static memops_syscall_made: u8;
    pub safe static memops_syscall_not_made: u8;
    pub safe static memops_copy_access: u8;
    pub safe static memops_copy_failed: u8;
    safe static memops_signal: u8;
    safe static memops_signal_return: u8;
    fn memops_run(block: u64, start: Start) -> !;
    fn memops_syscall(number: u64, arguments: &[u64; 6]) -> i64;
    fn memops_clone(number: u64, arguments: &[u64; 6], block: u64, start: Start) -> i64;
    fn memops_exit_thread(status: u64, busy: *mut u32) -> !;
    fn memops_copy(to: u64, from: u64, bytes: usize) -> bool;
}

pub fn address(label: &u8) -> u64 {
    core::ptr::from_ref(label) as u64
}

/// The handler and the restorer that the kernel gets for every signal that the program handles.
pub fn signal_entry() -> (u64, u64) {
    (address(&memops_signal), address(&memops_signal_return))
}

/// Calls `start` on the thread's stack, and runs the translated code that it returns.
pub fn run_on_own_stack(thread: &mut Thread, start: Start) -> ! {
    // SAFETY: the block is installed, and nothing is on its stack.
    unsafe { memops_run(thread.block.address(), start) }
}

/// Makes a system call for the program, unless a signal waits: see [`NOT_MADE`].
pub fn program_syscall(number: u64, arguments: &[u64; 6]) -> i64 {
    // SAFETY: the call acts on the program's memory, which the agent only reaches through guarded copies.
    unsafe { memops_syscall(number, arguments) }
}

/// Makes a `clone`-like call. With a block, the child runs `start` there. Without, it returns on a copy of this stack.
///
/// # Safety
/// Signals are blocked, and the child gets a block exactly when it shares memory.
pub unsafe fn clone_thread(number: u64, arguments: &[u64; 6], block: Option<&Block>, start: Start) -> i64 {
    // SAFETY: the caller's promise.
    unsafe { memops_clone(number, arguments, block.map_or(0, Block::address), start) }
}

/// Frees the thread's block and ends the thread. Signals must be blocked.
pub fn exit_thread(status: u64, busy: &core::sync::atomic::AtomicU32) -> ! {
    // SAFETY: the stub leaves the block's stack alone once it has cleared the flag.
    unsafe { memops_exit_thread(status, busy.as_ptr()) }
}

/// Copies bytes, and returns false if that faults.
///
/// # Safety
/// The destination is not memory that Rust code relies on, unless any bytes are valid there.
pub unsafe fn guarded_copy(to: u64, from: u64, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { memops_copy(to, from, bytes) }
}
