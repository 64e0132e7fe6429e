//! Futex calls: whose they are, and how they end.

use super::request::{Effect, Request, listed_word};
use super::sums::{self, Target};
use super::wakes::{self, Notice};
use super::{State, target, tid};
use crate::arch::{self, Frame, NOT_MADE};
use crate::signals::ending;
use crate::thread::Thread;
use crate::{os, segment};
use core::sync::atomic::Ordering::Relaxed;
use memops_wire::HookKind;
use memops_wire::locks::{Action, Function, Kind, LockWait, Measure, Sight};

/// The most frames between a futex call and the lock function that it is part of.
const DEEPEST: usize = 16;
/// Where glibc's `pthread_mutex_t` keeps its owner.
const OWNER_OFFSET: u64 = 8;
/// So many waits are listed whatever their length. From then on the least length doubles after each batch.
const ALWAYS_LISTED: u64 = 4096;
const LISTED_BATCH: u64 = 1024;
const LEAST_LISTED_TICKS: u64 = 64;

/// The lock that a futex call belongs to.
struct Context {
    target: Target,
    /// The stack pointer after the lock's function returns, if that is what ends the wait.
    caller_sp: Option<u64>,
    /// The C library makes the call, from a hooked function.
    in_libc: bool,
}

/// Performs `futex`, `futex_waitv` and their kin. `make` makes the call itself.
pub fn futex(thread: &mut Thread, number: u32, arguments: [u64; 6], make: impl FnOnce() -> i64) -> i64 {
    if thread.signal_waits() {
        return NOT_MADE;
    }
    let request = Request::decode(number, arguments);
    let (context, tid) = (context(thread, request.word), tid(thread));
    let (subject, state) = (context.target.subject, thread.locks.state());
    // The call is counted first, in case the process is killed during it.
    state.sums.count(subject, Measure::Operation, request.operation.into());
    let (result, outcome) = match request.effect {
        Effect::Wait(_) | Effect::WaitAny(_) => state.wait(&request, &context, tid, make),
        _ => {
            let result = state.wake(&request, context.target, tid, make);
            (result, result)
        }
    };
    if outcome == NOT_MADE {
        state.sums.uncount(subject, Measure::Operation, request.operation.into());
    } else if os::failed(outcome) {
        state.sums.count(subject, Measure::Error, outcome.unsigned_abs() as u32);
    }
    result
}

fn context(thread: &mut Thread, word: u64) -> Context {
    let here = Frame { interrupted: true, ..thread.context.frame() };
    let (active, bare) = (thread.hook, thread.context.bare);
    let hooked = bare && active.hook.kind == HookKind::Lock;
    let function = Function::from_number(active.hook.unit).filter(|_| hooked);
    if let Some(Function(kind, action)) = function.filter(|_| active.stack_pointer != 0) {
        let [address, mutex, ..] = active.arguments;
        if action == Action::Lock && !core::mem::replace(&mut thread.hook.hook.watch_return, true) {
            thread.locks.state().retract(address, kind);
        }
        // The hold must end while its waiters are still waiting.
        if action == Action::Release && core::mem::take(&mut thread.hook.hook.watch_return) {
            thread.locks.state().release(address);
        }
        let is_mutex = (kind, action) == (Kind::Condvar, Action::Take) && word == mutex;
        let (address, kind) = if is_mutex { (mutex, Kind::Mutex) } else { (address, kind) };
        let caller = frame_above(thread, here, active.stack_pointer).unwrap_or(here);
        return Context {
            target: target(thread, address, kind, Sight::EveryCall, caller),
            caller_sp: matches!(action, Action::Lock | Action::Take).then_some(active.stack_pointer + 8),
            in_libc: thread.unwinder.code_of(&here).in_libc,
        };
    }
    let target = if bare && !hooked {
        let caller = frame_above(thread, here, active.stack_pointer).unwrap_or(here);
        target(thread, word, Kind::Arena, Sight::FutexOnly, caller)
    } else if let Some(call) = thread.locks.state().slow_call
        && frame_above(thread, here, call.caller.sp - 8)
            .is_some_and(|caller| (caller.pc, caller.sp) == (call.caller.pc, call.caller.sp))
    {
        target(thread, call.address, call.function.0, Sight::SlowPath, call.caller)
    } else {
        target(thread, word, Kind::Futex, Sight::FutexOnly, here)
    };
    Context { target, caller_sp: None, in_libc: false }
}

/// The caller of the function that was entered with this stack pointer.
fn frame_above(thread: &mut Thread, here: Frame, entry_sp: u64) -> Option<Frame> {
    let frames = core::iter::successors(Some(here), |&frame| thread.unwinder.caller(frame));
    frames.take(DEEPEST).find(|frame| frame.sp > entry_sp)
}

/// How often the thread has given up its processor of its own accord.
fn sleeps() -> u64 {
    const VOLUNTARY_SWITCHES: usize = 16;
    let mut usage = [0u64; 18];
    // SAFETY: the buffer is as large as a `struct rusage`.
    unsafe { os::call(os::__NR_getrusage, [os::RUSAGE_THREAD.into(), usage.as_mut_ptr() as u64]) };
    usage[VOLUNTARY_SWITCHES]
}

fn list(wait: LockWait) {
    let table = &segment::tables().lock_waits;
    let batches = table.len.load(Relaxed).checked_sub(ALWAYS_LISTED).map(|beyond| beyond / LISTED_BATCH);
    if batches.is_none_or(|batches| wait.ticks.unbounded_shr(batches as u32) >= LEAST_LISTED_TICKS) {
        segment::append(table, wait);
    }
}

impl State {
    /// Returns the call's result, and the result to count: a sleep that a signal breaks off for a restart is `EINTR`.
    fn wait(&mut self, request: &Request, context: &Context, tid: u32, make: impl FnOnce() -> i64) -> (i64, i64) {
        let Target { subject, address, stack } = context.target;
        let owner = match (Kind::from_number(subject.kind), request.effect) {
            (Some(Kind::Mutex), _) if context.in_libc => os::read(address + OWNER_OFFSET).unwrap_or(0),
            // The word of a join holds the other thread's id, until the kernel clears it.
            (Some(Kind::Join), Effect::Wait(value)) => value,
            _ => 0,
        };
        self.begin_wait(context.target, context.caller_sp.unwrap_or(0), request.operation, owner);
        self.sums.count(subject, Measure::FutexWait, 0);
        let (sleeps_before, start) = (sleeps(), arch::ticks());
        let result = make();
        if ending::under_way() {
            // The signal that ends the process broke off this wait, which the recorder is to find open.
            return (result, 0);
        }
        self.wait.seen = arch::ticks();
        let ticks = self.wait.seen.saturating_sub(start);
        let slept = result != os::error(os::EAGAIN) && sleeps() != sleeps_before;
        if context.caller_sp.is_none() {
            self.abandon_wait();
        }
        if result == NOT_MADE && !slept {
            self.sums.uncount(subject, Measure::FutexWait, 0);
            return (result, result);
        }
        let outcome = if result == NOT_MADE { os::error(os::EINTR) } else { result };
        let operation = request.operation;
        let mut wait = LockWait { subject, start, ticks, tid, stack, operation, ..LockWait::default() };
        (wait.result, wait.slept) = (outcome as i16, slept.into());
        if slept {
            self.sums.count(subject, Measure::Slept, 0);
        }
        let word = match request.effect {
            _ if outcome < 0 => None,
            Effect::WaitAny(list) => Some(listed_word(list, outcome as u64)),
            _ => Some(request.word),
        };
        if let Some(notice) = word.and_then(|word| wakes::take(word, start)) {
            (wait.waker, wait.woken) = (notice.tid, notice.tick.min(self.wait.seen));
            self.sums.add(subject, Measure::Woken, notice.stack, 1, wait.woken.saturating_sub(start));
            self.sums.add(subject, Measure::Runnable, 0, 1, self.wait.seen - wait.woken);
        } else if subject.kind == Kind::Join as u8 && outcome == 0 {
            wait.waker = owner;
        }
        list(wait);
        (result, outcome)
    }

    fn wake(&mut self, request: &Request, target: Target, tid: u32, make: impl FnOnce() -> i64) -> i64 {
        let notice = |word, onward, left| Notice { word, onward, tick: arch::ticks(), tid, stack: target.stack, left };
        let notices = match request.effect {
            Effect::Wake(most) => [Some(notice(request.word, 0, most.max(1))), None],
            Effect::HandOver => [Some(notice(request.word, 0, 1)), None],
            Effect::Requeue(onward) => [Some(notice(request.word, onward, u32::MAX)), None],
            Effect::WakeBoth(other) => [request.word, other].map(|word| Some(notice(word, 0, u32::MAX))),
            _ => [None; 2],
        };
        notices.into_iter().flatten().for_each(Notice::post);
        let result = make();
        let reached = u32::try_from(result).map_or(0, |woken| woken + u32::from(request.effect == Effect::HandOver));
        let is_shared = reached > 0 && self.released.is_some() && sums::is_shared(request.word);
        notices.into_iter().flatten().for_each(|notice| notice.settle(reached));
        // Its waiters are in other processes, so all that is known is that none waited longer than the hold.
        if let Some((held, ticks)) =
            self.released.take().filter(|(held, _)| is_shared && held.address == target.address)
        {
            self.sums.add(held.subject, Measure::Blocked, held.stack, reached.into(), ticks);
        }
        result
    }
}
