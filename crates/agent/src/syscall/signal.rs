//! The calls whose signal state the agent keeps for the program.

use super::Call;
use crate::os;
use crate::signals::{self, Stack, ending};
use crate::thread::Thread;
use zerocopy::{FromBytes, Immutable, IntoBytes};

fn read_if_given<T: FromBytes>(address: u64) -> Result<Option<T>, i64> {
    (address != 0).then(|| os::read(address).ok_or(os::error(os::EFAULT))).transpose()
}

fn finish<T: IntoBytes + Immutable>(old: Result<T, i64>, address: u64) -> i64 {
    match old {
        Ok(old) if address != 0 && os::write(address, &old).is_none() => os::error(os::EFAULT),
        Ok(_) => 0,
        Err(error) => error,
    }
}

pub fn action(thread: &mut Thread, call: Call) -> i64 {
    let [signal, new, old, mask_bytes, ..] = call.arguments;
    if thread.signal_waits() {
        return crate::arch::NOT_MADE;
    }
    if mask_bytes != 8 {
        return os::error(os::EINVAL);
    }
    finish(read_if_given(new).and_then(|new| signals::swap_action(thread, signal as u32, new)), old)
}

pub fn stack(thread: &mut Thread, call: Call) -> i64 {
    let [new, old, ..] = call.arguments;
    let before = thread.signals.stack;
    let state = match before.size {
        0 => os::SS_DISABLE,
        _ if before.holds(thread.context.stack_pointer()) => os::SS_ONSTACK,
        _ => 0,
    };
    let changed = read_if_given(new).and_then(|new| new.map_or(Ok(()), |new| signals::change_stack(thread, new)));
    finish(changed.map(|()| Stack { flags: state | before.flags & os::SS_AUTODISARM, ..before }), old)
}

/// The calls that send a signal. Natively, one that kills the sender's own process never returns.
pub fn send(thread: &Thread, call: Call) -> i64 {
    let result = call.make();
    let [process, second, third, ..] = call.arguments.map(|argument| argument as u32);
    if result == 0 && (process == 0 || process == os::pid()) {
        let names_thread = matches!(call.number, os::__NR_tgkill | os::__NR_rt_tgsigqueueinfo);
        ending::await_own(thread, if names_thread { third } else { second });
    }
    result
}

pub fn leave_handler(thread: &mut Thread) {
    if let Some(mask) = signals::block_all(thread) {
        signals::leave_handler(thread, mask);
    }
}

/// The mask that a call had in force while it waited.
pub fn temporary_mask(call: Call) -> Option<u64> {
    let address = match call.number {
        os::__NR_rt_sigsuspend => call.arguments[0],
        os::__NR_ppoll => call.arguments[3],
        os::__NR_epoll_pwait | os::__NR_epoll_pwait2 => call.arguments[4],
        os::__NR_pselect6 | os::__NR_io_pgetevents => read_if_given(call.arguments[5]).ok()??,
        _ => return None,
    };
    read_if_given(address).ok()?
}
