//! `ptrace`. A tracee belongs to the thread that seized it, and is let go when that thread ends.

use crate::check;
use crate::process::{Change, wait_for};
use std::io;
use std::marker::PhantomData;

pub use libc::user_regs_struct as Registers;

pub struct Tracee {
    tid: u32,
    thread_bound: PhantomData<*const ()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// A new program is loaded.
    Exec,
    /// At the entry to a system call, or the exit from one.
    Syscall,
    Interrupted,
    /// Stopped by job control.
    Group,
    /// This signal is about to be delivered, unless it is dropped when the tracee resumes.
    Signal(i32),
    Gone,
}

impl Tracee {
    /// Attaches without stopping the thread.
    pub fn seize(tid: u32) -> io::Result<Self> {
        let tracee = Self { tid, thread_bound: PhantomData };
        tracee.request(libc::PTRACE_SEIZE, (libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD) as usize)?;
        Ok(tracee)
    }

    pub fn tid(&self) -> u32 {
        self.tid
    }

    fn request(&self, request: libc::c_uint, data: usize) -> io::Result<()> {
        // SAFETY: callers pass a number, or the address of registers that outlive the call.
        check(unsafe { libc::ptrace(request, self.tid, 0, data) }).map(drop)
    }

    /// The tracee's next stop. An `exec` gives a thread its process's id, so any tracee of this thread counts.
    pub fn wait_any(&mut self, block: bool) -> Option<Stop> {
        self.wait(libc::P_ALL, block)
    }

    /// This tracee's next stop, in a thread that has several.
    pub fn wait_own(&mut self) -> Stop {
        self.wait(libc::P_PID, true).unwrap_or(Stop::Gone)
    }

    /// The same, if it has come.
    pub fn poll_own(&mut self) -> Option<Stop> {
        self.wait(libc::P_PID, false)
    }

    fn wait(&mut self, kind: libc::idtype_t, block: bool) -> Option<Stop> {
        // An exit is left for the parent, or for the end of this thread, to take.
        let flags = libc::__WNOTHREAD | libc::WEXITED | libc::WNOWAIT | if block { 0 } else { libc::WNOHANG };
        let status = match wait_for(kind, self.tid, flags) {
            Ok(None) => return None,
            Ok(Some((tid, Change::Trapped(status)))) => {
                self.tid = tid;
                status
            }
            _ => return Some(Stop::Gone),
        };
        let _ = wait_for(libc::P_PID, self.tid, libc::__WNOTHREAD | libc::WSTOPPED | libc::WNOHANG);
        Some(match (status >> 8, status & 0xff) {
            (libc::PTRACE_EVENT_EXEC, _) => Stop::Exec,
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Stop::Interrupted,
            (libc::PTRACE_EVENT_STOP, _) => Stop::Group,
            (_, signal) if signal == libc::SIGTRAP | 0x80 => Stop::Syscall,
            (_, signal) => Stop::Signal(signal),
        })
    }

    pub fn interrupt(&self) -> io::Result<()> {
        self.request(libc::PTRACE_INTERRUPT, 0)
    }

    /// Lets the tracee go on as it would have without this stop, and if asked as far as the next system call stop.
    pub fn resume(&self, stop: Stop, to_syscall: bool) -> io::Result<()> {
        match stop {
            Stop::Group => self.request(libc::PTRACE_LISTEN, 0),
            _ => self.request(if to_syscall { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT }, stop.signal()),
        }
    }

    pub fn detach(self, stop: Stop) -> io::Result<()> {
        self.request(libc::PTRACE_DETACH, stop.signal())
    }

    pub fn registers(&self) -> io::Result<Registers> {
        // SAFETY: the structure is plain numbers.
        let mut registers: Registers = unsafe { std::mem::zeroed() };
        self.request(libc::PTRACE_GETREGS, &raw mut registers as usize).map(|()| registers)
    }

    /// The halves of xmm0 to xmm15.
    pub fn vector_registers(&self) -> io::Result<[u64; 32]> {
        // SAFETY: the structure is plain numbers.
        let mut registers: libc::user_fpregs_struct = unsafe { std::mem::zeroed() };
        self.request(libc::PTRACE_GETFPREGS, &raw mut registers as usize)?;
        Ok(zerocopy::transmute!(registers.xmm_space))
    }

    pub fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        self.request(libc::PTRACE_SETREGS, std::ptr::from_ref(registers) as usize)
    }
}

impl Stop {
    fn signal(self) -> usize {
        if let Self::Signal(signal) = self { signal as usize } else { 0 }
    }
}
