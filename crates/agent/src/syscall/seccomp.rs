//! The program's seccomp filters, which judge its own calls and must let the agent's through.

use super::Call;
use crate::arch::SignalContext;
use crate::os;
use crate::signals::ending;
use crate::thread::Thread;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use memops_wire::{CODE, IMAGE, SEGMENT};
use zerocopy::{FromBytes, IntoBytes};

const PR_SET_SECCOMP: u32 = 22;
const PR_SET_SYSCALL_USER_DISPATCH: u32 = 59;
const LONGEST_FILTER: usize = 4096;

/// The thread that is in strict mode. The kernel's own would kill it at the agent's next call.
static STRICT: AtomicU32 = AtomicU32::new(0);

/// The kernel's `struct sock_filter`.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
struct Step {
    code: u16,
    if_true: u8,
    if_false: u8,
    value: u32,
}

/// Offsets in the kernel's `struct seccomp_data`. The high half of a word is four further on.
const NUMBER: u32 = 0;
const ADDRESS: u32 = 8;
const ARGUMENTS: u32 = 16;

const CONSTANT: u16 = 0x00;
const LOAD: u16 = 0x20;
const RETURN: u16 = 0x06;
const EQUALS: u16 = 0x15;
const AT_LEAST: u16 = 0x35;
const ALLOW: u32 = 0x7fff_0000;

/// A test of one word, and the outcome that it must have.
type Condition = (u32, u16, u32, bool);

/// Allows a call that meets every condition, and otherwise goes on to the steps that follow.
fn allow(steps: &mut Vec<Step>, conditions: &[Condition]) {
    for (index, &(offset, code, value, outcome)) in conditions.iter().enumerate() {
        let skip = 2 * (conditions.len() - index) as u8 - 1;
        let (if_true, if_false) = if outcome { (0, skip) } else { (skip, 0) };
        steps.extend([Step::plain(LOAD, offset), Step { code, if_true, if_false, value }]);
    }
    steps.push(Step::plain(RETURN, ALLOW));
}

impl Step {
    fn plain(code: u16, value: u32) -> Self {
        Self { code, if_true: 0, if_false: 0, value }
    }
}

/// What goes in front of each of the program's filters.
fn exemptions() -> Vec<Step> {
    let is = |offset, value: u32| (offset, EQUALS, value, true);
    let is_not = |offset, value: u32| (offset, EQUALS, value, false);
    let high = |address: u64| (address >> 32) as u32;
    let mut steps = Vec::new();
    let from_the_agent_for_itself = [
        is(ADDRESS + 4, high(IMAGE)),
        (ADDRESS, AT_LEAST, CODE as u32, false),
        is_not(ADDRESS, SignalContext::after_program_syscall() as u32),
        is_not(NUMBER, os::__NR_clone),
        is_not(NUMBER, os::__NR_clone3),
        is_not(NUMBER, os::__NR_fork),
        is_not(NUMBER, os::__NR_vfork),
    ];
    allow(&mut steps, &from_the_agent_for_itself);
    // The two calls with which the recorder puts the agent into the next program.
    allow(&mut steps, &[is(NUMBER, os::__NR_mmap), is(ARGUMENTS + 4, high(IMAGE)), is(ARGUMENTS, IMAGE as u32)]);
    allow(&mut steps, &[is(NUMBER, os::__NR_shmat), is(ARGUMENTS + 12, high(SEGMENT))]);
    steps.push(Step::plain(CONSTANT, 0));
    steps
}

/// `prctl` and `seccomp`.
pub fn control(thread: &Thread, call: Call) -> i64 {
    match (call.number, call.arguments[0] as u32, call.arguments[1]) {
        (os::__NR_prctl, PR_SET_SECCOMP, 1) | (os::__NR_seccomp, 0, 0) => {
            STRICT.store(thread.public().head.tid.load(Relaxed), Relaxed);
            0
        }
        (os::__NR_prctl, PR_SET_SECCOMP, 2) | (os::__NR_seccomp, 1, _) => {
            add_filter(call).unwrap_or_else(|| call.make())
        }
        // It selects calls by their address, and all of them come from the agent's.
        (os::__NR_prctl, PR_SET_SYSCALL_USER_DISPATCH, _) => os::error(os::EINVAL),
        _ => call.make(),
    }
}

/// `None` for a filter that the kernel should see as it is.
fn add_filter(mut call: Call) -> Option<i64> {
    let [length, first] = os::read::<[u64; 2]>(call.arguments[2])?;
    let mut steps = exemptions();
    let start = steps.len();
    let end = Some(start + usize::from(length as u16)).filter(|&end| end > start && end <= LONGEST_FILTER)?;
    steps.resize(end, Step::plain(0, 0));
    os::read_bytes(first, steps[start..].as_mut_bytes())?;
    let program = [end as u64, steps.as_ptr() as u64];
    call.arguments[2] = program.as_ptr() as u64;
    Some(call.make())
}

/// Kills the process for a call that strict mode forbids.
pub fn enforce_strict_mode(thread: &mut Thread, call: Call) {
    let allowed = matches!(call.number, os::__NR_read | os::__NR_write | os::__NR_exit | os::__NR_rt_sigreturn);
    if !allowed && STRICT.load(Relaxed) == thread.public().head.tid.load(Relaxed) {
        os::swap_signal_mask(!0);
        ending::announce(thread, 128 + os::SIGKILL, os::SIGKILL);
        // SAFETY: nothing runs after it.
        unsafe { os::call(os::__NR_kill, [os::pid().into(), os::SIGKILL.into()]) };
    }
}
