//! Locks and waits.
//!
//! Time that the agent spends while a lock is held makes others wait who natively would not. So in light mode a plain
//! lock is counted before its call and its release after. Only a futex call in between shows that the lock was
//! contended: it takes the count back, and has the function's return watched.

mod futex;
mod holds;
mod repeats;
mod request;
mod sums;
mod waits;
mod wakes;

pub use futex::futex;
pub use repeats::{REPEATS, Repeat};

use crate::arch::Frame;
use crate::thread::Thread;
use crate::{count, os, segment, sharing};
use alloc::boxed::Box;
use holds::Outcome;
use memops_wire::locks::{Action, Function, Kind, LockStack, Measure, SPINNING, Sight};
use memops_wire::{Operand, READS, WRITES};
use sums::{Sums, Target};

/// What `pthread_barrier_wait` gives to one of the threads.
const SERIAL_THREAD: u32 = !0;
/// The bytes of a lock that an operation counts as reading and writing.
const WORD_BYTES: u64 = 4;

/// One thread's state. A later thread takes it over, and a forked child starts with a new one.
pub struct Local {
    /// The address of the state's repeats, for translated code. Zero until there is a state.
    pub repeats: u64,
    state: Option<State>,
}

struct State {
    sums: Sums,
    takings: holds::Takings,
    repeats: Box<[Repeat; REPEATS]>,
    /// What the recorder sees of the thread, however the process ends.
    shown: &'static mut LockStack,
    /// What other threads see of it.
    waiter: &'static waits::Waiter,
    wait: waits::Progress,
    /// The latest call of a slow path, which may have returned since.
    slow_call: Option<Call>,
    /// The lock that was just given up with no waiter in this process, and how long it was held.
    released: Option<(Target, u64)>,
}

/// A call of a lock's function.
#[derive(Clone, Copy)]
struct Call {
    function: Function,
    address: u64,
    caller: Frame,
}

impl Local {
    pub fn new() -> Self {
        Self { repeats: 0, state: None }
    }

    pub fn start_thread(&mut self) {
        self.end_thread();
    }

    /// A cancelled thread ends with a wait that never returned.
    pub fn end_thread(&mut self) {
        if let Some(state) = &mut self.state {
            state.abandon_wait();
            state.repeats.fill(Repeat::default());
            (state.shown.len, state.slow_call) = (0, None);
        }
    }

    #[inline]
    fn state(&mut self) -> &mut State {
        self.state.get_or_insert_with(|| {
            let state = State::new();
            self.repeats = state.repeats.as_ptr() as u64;
            state
        })
    }
}

impl State {
    #[cold]
    fn new() -> Self {
        let shown = segment::append(&segment::tables().lock_stacks, LockStack::default());
        Self {
            sums: Sums::new(),
            takings: holds::Takings::new(),
            repeats: Box::default(),
            shown: shown.map_or_else(|| Box::leak(Box::default()), |(_, record)| record),
            waiter: waits::Waiter::enlist(),
            wait: waits::Progress::default(),
            slow_call: None,
            released: None,
        }
    }
}

/// Forgets the parent's state, in a forked child. Another thread may have held any lock of this module.
pub fn after_fork() {
    waits::forget();
    wakes::forget();
}

/// Whether `on_entry` is to be called for a function, and whether `on_return` is.
pub fn watches(function: u8) -> (bool, bool) {
    match Function::from_number(function) {
        Some(Function(Kind::Condvar, Action::Take) | Function(_, Action::Spin)) => (true, true),
        Some(Function(_, Action::Lock)) => (!count::exact(), count::exact()),
        Some(Function(_, Action::Release)) => (count::exact(), !count::exact()),
        Some(Function(_, Action::Take | Action::Try)) => (false, true),
        Some(Function(_, Action::SlowTake | Action::SlowWake | Action::EndSpin)) => (true, false),
        Some(Function(_, Action::Wake)) => (count::exact(), false),
        None => (false, false),
    }
}

#[inline]
pub fn on_entry(thread: &mut Thread, function: u8) {
    let Some(function) = Function::from_number(function) else { return };
    if function.1 == Action::Lock {
        let caller = thread.context.caller_frame();
        let counted = acquired(thread, thread.hook.arguments[0], function.0, caller, Outcome::Expected);
        thread.hook.hook.watch_return = !counted;
    } else {
        enter(thread, Call { function, address: thread.hook.arguments[0], caller: thread.context.caller_frame() });
    }
}

#[inline(never)]
fn enter(thread: &mut Thread, call: Call) {
    let Function(kind, action) = call.function;
    match action {
        Action::Take => thread.locks.state().release(thread.hook.arguments[1]),
        Action::Release | Action::EndSpin => thread.locks.state().release(call.address),
        // glibc's spinlock is 1 when it is free.
        Action::Spin if os::read::<u32>(call.address) != Some(1) => {
            let target = target(thread, call.address, kind, Sight::EveryCall, call.caller);
            thread.locks.state().begin_wait(target, call.caller.sp, SPINNING, 0);
        }
        Action::SlowTake | Action::SlowWake => {
            if action == Action::SlowTake {
                let target = target(thread, call.address, kind, Sight::SlowPath, call.caller);
                if thread.locks.state().sums.count(target.subject, Measure::Contended, 0) == 1 || count::exact() {
                    access(thread, call.caller, call.address);
                }
            }
            thread.locks.state().slow_call = Some(call);
            // A slow path may allocate, so it must not stay bare. This ends the hook at its first return.
            thread.hook.stack_pointer = 0;
        }
        _ => {}
    }
    if matches!(action, Action::Release | Action::Wake | Action::EndSpin) && count::exact() {
        access(thread, call.caller, call.address);
    }
}

#[inline]
pub fn on_return(thread: &mut Thread, function: u8) {
    let Some(Function(kind, action)) = Function::from_number(function) else { return };
    let ([address, mutex, ..], result) = (thread.hook.arguments, thread.context.result() as u32);
    if action == Action::Release {
        return thread.locks.state().release(address);
    }
    let frame = thread.context.frame();
    let succeeded = result == 0 || result == os::EOWNERDEAD || (kind == Kind::Barrier && result == SERIAL_THREAD);
    let waited_for = thread.locks.state().finish_wait(frame.sp);
    if succeeded {
        acquired(thread, address, kind, frame, outcome(waited_for.is_some()));
    } else {
        failed(thread, address, Function(kind, action), frame);
    }
    // A wait takes its mutex again even when it times out, but not when the mutex was not the thread's.
    if kind == Kind::Condvar && !matches!(result, os::EPERM | os::EINVAL) {
        acquired(thread, mutex, Kind::Mutex, frame, outcome(waited_for == Some(mutex)));
    }
    if kind == Kind::Join && succeeded {
        sharing::joined(thread);
    }
}

/// A hooked function is being left for good. A join does that only to free the thread that it has joined.
pub fn on_escape(thread: &mut Thread, function: u8) {
    if let Some(Function(Kind::Join, _)) = Function::from_number(function) {
        let waited = thread.locks.state().finish_wait(thread.hook.stack_pointer + 8).is_some();
        acquired(thread, 0, Kind::Join, thread.context.caller_frame(), outcome(waited));
        sharing::joined(thread);
    }
}

fn outcome(waited: bool) -> Outcome {
    if waited { Outcome::Contended } else { Outcome::Immediate }
}

/// Returns whether the acquisition was counted.
#[inline]
fn acquired(thread: &mut Thread, address: u64, kind: Kind, frame: Frame, outcome: Outcome) -> bool {
    let (stack, tid) = (thread.unwinder.stack(frame), tid(thread));
    let state = thread.locks.state();
    state.shown.tid = tid;
    if outcome == Outcome::Expected {
        // Any wait from this depth or below was jumped out of.
        state.finish_wait(frame.sp + 1);
    }
    let Some(acquired) = state.acquire(address, kind, stack, outcome) else { return false };
    if let Some(repeat) = acquired.repeat {
        state.expect(repeat, &mut thread.unwinder, frame);
    }
    // In light mode one access is enough to give the lock's block its type.
    if kind != Kind::Join && (acquired.is_first || count::exact()) {
        access(thread, frame, address);
    }
    true
}

#[inline(never)]
fn failed(thread: &mut Thread, address: u64, Function(kind, action): Function, frame: Frame) {
    let target = target(thread, address, kind, Sight::EveryCall, frame);
    let failures = u64::from(action == Action::Try);
    let is_first = thread.locks.state().sums.add(target.subject, Measure::FailedTry, 0, failures, 0) <= 1;
    if kind != Kind::Join && (is_first || count::exact()) {
        access(thread, frame, address);
    }
}

fn tid(thread: &Thread) -> u32 {
    thread.public().head.tid.load(core::sync::atomic::Ordering::Relaxed)
}

fn target(thread: &mut Thread, address: u64, kind: Kind, sight: Sight, caller: Frame) -> Target {
    let (stack, tid) = (thread.unwinder.stack(caller), tid(thread));
    let state = thread.locks.state();
    state.shown.tid = tid;
    state.sums.target(address, kind, sight, stack)
}

/// Counts an operation as a read and a write of the lock's first word, by the call that returns to `caller`.
#[inline(never)]
fn access(thread: &mut Thread, caller: Frame, address: u64) {
    let is_first_argument = address == thread.hook.arguments[0];
    let operand = if is_first_argument { Operand::Argument0 } else { Operand::Argument1 };
    let access = count::calls::access(thread, &caller, operand, READS | WRITES);
    count::range(thread, access, address, WORD_BYTES);
}
