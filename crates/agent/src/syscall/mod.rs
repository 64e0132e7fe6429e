//! The program's system calls. Most go straight to the kernel; each file here has one family of those that do not.

mod buffers;
pub mod limits;
mod memory;
mod patches;
mod process;
mod resume;
mod seccomp;
mod signal;
pub mod vsyscall;

use crate::arch::{self, NOT_MADE};
use crate::signals::ending;
use crate::thread::Thread;
use crate::{count, locks, malloc, os};

#[derive(Clone, Copy)]
struct Call {
    number: u32,
    arguments: [u64; 6],
}

impl Call {
    fn make(&self) -> i64 {
        arch::program_syscall(self.number.into(), &self.arguments)
    }
}

/// Performs the call at the thread's `pc`. If a signal comes first, the thread stays there to try again afterwards.
pub fn perform(thread: &mut Thread) {
    let (number, arguments) = thread.context.syscall();
    let call = Call { number: number as u32, arguments };
    count::settle(thread);
    ending::stand_aside(thread);
    seccomp::enforce_strict_mode(thread, call);
    let result = match call.number {
        os::__NR_mmap
        | os::__NR_munmap
        | os::__NR_mprotect
        | os::__NR_pkey_mprotect
        | os::__NR_mremap
        | os::__NR_madvise
        | os::__NR_brk
        | os::__NR_shmat
        | os::__NR_shmdt => {
            let result = memory::change(thread, call);
            if result != NOT_MADE {
                malloc::on_mapping(thread, call.number, arguments, result);
            }
            result
        }
        os::__NR_futex | os::__NR_futex_waitv | os::__NR_futex_wait | os::__NR_futex_wake | os::__NR_futex_requeue => {
            locks::futex(thread, call.number, arguments, || call.make())
        }
        os::__NR_mlockall | os::__NR_munlockall => memory::lock_all(call),
        os::__NR_getrlimit | os::__NR_setrlimit | os::__NR_prlimit64 => limits::exchange(thread, call),
        os::__NR_clone | os::__NR_clone3 | os::__NR_fork | os::__NR_vfork => process::clone(thread, call),
        os::__NR_execve | os::__NR_execveat => process::execute(call),
        os::__NR_exit | os::__NR_exit_group => process::exit(thread, call),
        os::__NR_wait4 | os::__NR_waitid => process::wait(call),
        os::__NR_rt_sigaction => signal::action(thread, call),
        os::__NR_sigaltstack => signal::stack(thread, call),
        os::__NR_rt_sigreturn => return signal::leave_handler(thread),
        os::__NR_kill | os::__NR_tgkill | os::__NR_rt_sigqueueinfo | os::__NR_rt_tgsigqueueinfo => {
            signal::send(thread, call)
        }
        os::__NR_prctl | os::__NR_seccomp => seccomp::control(thread, call),
        os::__NR_arch_prctl => arch::arch_prctl(&mut thread.context, arguments),
        // The kernel would look for the program's restartable sequences at addresses where they never run.
        os::__NR_rseq => os::error(os::ENOSYS),
        _ => resume::make(thread, call),
    };
    ending::stand_aside(thread);
    if result == NOT_MADE {
        return;
    }
    if result == os::error(os::EINTR) && thread.signal_waits() {
        thread.signals.temporary_mask = signal::temporary_mask(call);
    }
    thread.context.finish_syscall(result);
    if os::failed(result) {
        return;
    }
    patches::follow(call, result as u64);
    if count::exact() && !thread.context.bare {
        buffers::count(thread, call, result as u64);
    }
}
