//! The program's memory that system calls read and write.

use super::Call;
use crate::thread::Thread;
use crate::{count, os};
use memops_wire::{Operand, READS, WRITES};

const TIME: u64 = 16;
const STAT: u64 = size_of::<os::stat>() as u64;
const LONGEST_PATH: u64 = 4096;

/// How long a buffer is.
#[derive(Clone, Copy)]
enum Length {
    Bytes(u64),
    /// The call's result, times this.
    Result(u64),
    /// This argument, times this.
    Argument(usize, u64),
    /// The 32-bit number that this argument points at.
    Stored(usize),
    Text,
    /// The pointer is to this argument's count of `iovec`s, of which the result's worth was used.
    Vectors(usize),
    /// The pointer is to a `msghdr`.
    Message,
}

/// For each buffer of a call: the argument that points at it, what the kernel does with it, and its length.
#[rustfmt::skip]
fn buffers(number: u32) -> &'static [(usize, u8, Length)] {
    use Length::*;
    match number {
        os::__NR_read | os::__NR_pread64 | os::__NR_getdents | os::__NR_getdents64 => &[(1, WRITES, Result(1))],
        os::__NR_write | os::__NR_pwrite64 => &[(1, READS, Result(1))],
        os::__NR_readv | os::__NR_preadv | os::__NR_preadv2 => &[(1, READS, Argument(2, 16)), (1, WRITES, Vectors(2))],
        os::__NR_writev | os::__NR_pwritev | os::__NR_pwritev2 => &[(1, READS, Argument(2, 16)), (1, READS, Vectors(2))],
        os::__NR_recvfrom => &[(1, WRITES, Result(1)), (4, WRITES, Stored(5))],
        os::__NR_sendto => &[(1, READS, Result(1)), (4, READS, Argument(5, 1))],
        os::__NR_recvmsg => &[(1, READS, Bytes(56)), (1, WRITES, Message)],
        os::__NR_sendmsg => &[(1, READS, Bytes(56)), (1, READS, Message)],
        os::__NR_bind | os::__NR_connect | os::__NR_mq_timedsend => &[(1, READS, Argument(2, 1))],
        os::__NR_accept | os::__NR_accept4 | os::__NR_getsockname | os::__NR_getpeername => &[(1, WRITES, Stored(2))],
        os::__NR_setsockopt => &[(3, READS, Argument(4, 1))],
        os::__NR_getsockopt => &[(3, WRITES, Stored(4))],
        os::__NR_socketpair => &[(3, WRITES, Bytes(8))],
        os::__NR_pipe | os::__NR_pipe2 | os::__NR_time => &[(0, WRITES, Bytes(8))],
        os::__NR_getrandom | os::__NR_getcwd => &[(0, WRITES, Result(1))],
        os::__NR_mq_timedreceive => &[(1, WRITES, Result(1))],
        os::__NR_open | os::__NR_creat | os::__NR_access | os::__NR_unlink | os::__NR_mkdir | os::__NR_rmdir
        | os::__NR_chdir | os::__NR_chmod | os::__NR_chown | os::__NR_truncate | os::__NR_memfd_create => &[(0, READS, Text)],
        os::__NR_openat | os::__NR_openat2 | os::__NR_faccessat | os::__NR_faccessat2 | os::__NR_unlinkat
        | os::__NR_mkdirat | os::__NR_fchmodat | os::__NR_fchownat | os::__NR_inotify_add_watch => &[(1, READS, Text)],
        os::__NR_rename | os::__NR_link | os::__NR_symlink => &[(0, READS, Text), (1, READS, Text)],
        os::__NR_renameat | os::__NR_renameat2 | os::__NR_linkat => &[(1, READS, Text), (3, READS, Text)],
        os::__NR_readlink => &[(0, READS, Text), (1, WRITES, Result(1))],
        os::__NR_readlinkat => &[(1, READS, Text), (2, WRITES, Result(1))],
        os::__NR_stat | os::__NR_lstat => &[(0, READS, Text), (1, WRITES, Bytes(STAT))],
        os::__NR_fstat => &[(1, WRITES, Bytes(STAT))],
        os::__NR_newfstatat => &[(1, READS, Text), (2, WRITES, Bytes(STAT))],
        os::__NR_statx => &[(1, READS, Text), (4, WRITES, Bytes(256))],
        os::__NR_poll | os::__NR_ppoll => &[(0, READS | WRITES, Argument(1, 8))],
        os::__NR_epoll_wait | os::__NR_epoll_pwait | os::__NR_epoll_pwait2 => &[(1, WRITES, Result(12))],
        os::__NR_epoll_ctl => &[(3, READS, Bytes(12))],
        os::__NR_clock_gettime | os::__NR_clock_getres => &[(1, WRITES, Bytes(TIME))],
        os::__NR_gettimeofday => &[(0, WRITES, Bytes(TIME))],
        os::__NR_nanosleep => &[(0, READS, Bytes(TIME))],
        os::__NR_clock_nanosleep => &[(2, READS, Bytes(TIME))],
        os::__NR_timerfd_settime | os::__NR_timer_settime => &[(2, READS, Bytes(2 * TIME)), (3, WRITES, Bytes(2 * TIME))],
        os::__NR_getrusage => &[(1, WRITES, Bytes(144))],
        os::__NR_wait4 => &[(1, WRITES, Bytes(4)), (3, WRITES, Bytes(144))],
        os::__NR_uname => &[(0, WRITES, Bytes(390))],
        os::__NR_sched_getaffinity => &[(2, WRITES, Result(1))],
        os::__NR_sched_setaffinity => &[(2, READS, Argument(1, 1))],
        _ => &[],
    }
}

/// Counts the buffers of a call that succeeded, for whoever called the function that made it.
pub fn count(thread: &mut Thread, call: Call, result: u64) {
    let buffers = buffers(call.number);
    if buffers.is_empty() {
        return;
    }
    let frame = thread.unwinder.caller(thread.context.frame()).unwrap_or(thread.context.frame());
    for &(argument, direction, length) in buffers.iter().filter(|(argument, ..)| call.arguments[*argument] != 0) {
        let access = count::calls::access(thread, &frame, Operand::SystemCall, direction);
        let mut touch = |address, bytes| count::range(thread, access, address, bytes);
        let address = call.arguments[argument];
        let number = |argument: usize| u64::from(call.arguments[argument] as u32);
        match length {
            Length::Bytes(bytes) => touch(address, bytes),
            // A datagram that was cut short reports its whole length.
            Length::Result(1) if call.number == os::__NR_recvfrom => touch(address, result.min(call.arguments[2])),
            Length::Result(unit) => touch(address, result * unit),
            Length::Argument(argument, unit) => touch(address, number(argument) * unit),
            Length::Stored(argument) => touch(address, os::read::<u32>(call.arguments[argument]).unwrap_or(0).into()),
            Length::Text => touch(address, text_bytes(address)),
            Length::Vectors(argument) => vectors(address, number(argument), result, touch),
            Length::Message => {
                let [_, _, first, count] = os::read::<[u64; 4]>(address).unwrap_or_default();
                vectors(first, count, result, touch);
            }
        }
    }
}

fn text_bytes(address: u64) -> u64 {
    (0..LONGEST_PATH)
        .find(|index| os::read::<u8>(address + index).is_none_or(|byte| byte == 0))
        .map_or(0, |index| index + 1)
}

fn vectors(first: u64, count: u64, mut left: u64, mut touch: impl FnMut(u64, u64)) {
    for [address, bytes] in (0..count).map_while(|index| os::read::<[u64; 2]>(first + 16 * index)) {
        touch(address, bytes.min(left));
        left -= bytes.min(left);
    }
}
