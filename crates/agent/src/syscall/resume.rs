//! Calls that the recorder breaks off when it stops the threads for a snapshot.
//!
//! The kernel restarts most calls after a stop. Those here fail with EINTR or come back half done, though the program
//! has had no signal.

use super::Call;
use crate::thread::Thread;
use crate::{os, segment};
use core::sync::atomic::Ordering::SeqCst;

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const MSG_PEEK: u64 = 0x2;
const MSG_WAITALL: u64 = 0x100;

/// How a call says how long it may wait.
#[derive(Clone, Copy)]
enum Timeout {
    /// Out of the agent's sight, as a socket's is. It starts again.
    Elsewhere,
    Milliseconds(usize),
    /// This argument points at a `timespec`.
    Time(usize),
}

impl Timeout {
    /// `None` for a call that a stop leaves alone.
    #[rustfmt::skip]
    fn of(number: u32) -> Option<Self> {
        Some(match number {
            os::__NR_epoll_wait | os::__NR_epoll_pwait => Self::Milliseconds(3),
            os::__NR_rt_sigtimedwait => Self::Time(2),
            os::__NR_epoll_pwait2 | os::__NR_semtimedop => Self::Time(3),
            os::__NR_io_getevents => Self::Time(4),
            os::__NR_semop | os::__NR_io_uring_enter | os::__NR_accept | os::__NR_accept4 | os::__NR_connect
            | os::__NR_read | os::__NR_readv | os::__NR_recvfrom | os::__NR_recvmsg | os::__NR_recvmmsg
            | os::__NR_write | os::__NR_writev | os::__NR_sendto | os::__NR_sendmsg | os::__NR_sendmmsg => Self::Elsewhere,
            _ => return None,
        })
    }

    /// When the call gives up, if it waits and does not wait for ever.
    fn deadline(self, call: Call) -> Option<u64> {
        let nanoseconds = match self {
            Self::Elsewhere => None,
            Self::Milliseconds(index) => {
                u64::try_from(call.arguments[index] as i32).ok().map(|time| time * MILLISECOND)
            }
            Self::Time(index) => os::read(call.arguments[index]).map(nanoseconds),
        };
        nanoseconds.filter(|&time| time != 0).map(|time| time.saturating_add(now()))
    }

    fn make_within(self, mut call: Call, left: Option<u64>) -> i64 {
        let time = left.map(|left| [left / SECOND, left % SECOND]);
        match (self, left, &time) {
            (Self::Milliseconds(index), Some(left), _) => call.arguments[index] = left.div_ceil(MILLISECOND),
            (Self::Time(index), _, Some(time)) => call.arguments[index] = time.as_ptr() as u64,
            _ => {}
        }
        call.make()
    }
}

fn nanoseconds([seconds, nanoseconds]: [u64; 2]) -> u64 {
    seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
}

fn now() -> u64 {
    let mut time = [0u64; 2];
    // SAFETY: the pointer is valid.
    unsafe { os::call(os::__NR_clock_gettime, [os::CLOCK_MONOTONIC.into(), time.as_mut_ptr() as u64]) };
    nanoseconds(time)
}

fn stops() -> u32 {
    segment::header().mailbox.stops.load(SeqCst)
}

/// Makes a call, and goes on with it after each stop.
pub fn make(thread: &Thread, call: Call) -> i64 {
    let Some(timeout) = Timeout::of(call.number) else { return call.make() };
    let (deadline, stops_before) = (timeout.deadline(call), stops());
    let mut result = call.make();
    // The count may have risen just before the call, so any stop at all is taken for the cause.
    while result == os::error(os::EINTR) && !thread.signal_waits() && stops() != 0 {
        result = timeout.make_within(call, deadline.map(|deadline| deadline.saturating_sub(now())));
    }
    if result > 0 && stops() != stops_before {
        finish_transfer(call, result as u64, stops_before) as i64
    } else {
        result
    }
}

/// Moves the rest of the bytes of a call that waits for all of them, and returns the total.
fn finish_transfer(call: Call, mut done: u64, mut stops_seen: u32) -> u64 {
    while stops_seen != stops() {
        stops_seen = stops();
        while let Some(rest) = next_piece(call, done) {
            let moved = rest.make().max(0) as u64;
            done += moved;
            if moved != rest.arguments[2] {
                break;
            }
        }
    }
    done
}

/// The call that moves the rest of the buffer in which the first `done` bytes end.
fn next_piece(call: Call, done: u64) -> Option<Call> {
    let [descriptor, buffer, length, flags, ..] = call.arguments;
    let whole = (done < length).then(|| [buffer + done, length - done]);
    let (number, [buffer, length], flags) = match call.number {
        os::__NR_write | os::__NR_sendto => (call.number, whole?, flags),
        os::__NR_recvfrom if flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL => (call.number, whole?, flags),
        os::__NR_writev => (os::__NR_write, piece_at(buffer, length as u32 as u64, done)?, 0),
        os::__NR_sendmsg => {
            let [_, _, first, count] = os::read::<[u64; 4]>(buffer)?;
            (os::__NR_sendto, piece_at(first, count, done)?, length)
        }
        _ => return None,
    };
    Some(Call { number, arguments: [descriptor, buffer, length, flags, 0, 0] })
}

/// What is left of the `iovec` that holds a position.
fn piece_at(first: u64, count: u64, mut position: u64) -> Option<[u64; 2]> {
    for [buffer, length] in (0..count).map_while(|index| os::read::<[u64; 2]>(first + 16 * index)) {
        match position.checked_sub(length) {
            Some(beyond) => position = beyond,
            None => return Some([buffer + position, length - position]),
        }
    }
    None
}
