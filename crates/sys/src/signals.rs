//! The signals of a process that stands between a program and whoever started it.

use crate::{check, poll, timespec};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub use libc::{SIGCHLD, SIGKILL, SIGSTOP, SIGTSTP};

/// The signals that are meant for the program: all that people send, and that memops does not raise for itself.
fn relayed() -> impl Iterator<Item = i32> {
    use libc::{SIGABRT, SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGPWR, SIGQUIT, SIGTERM, SIGTTIN, SIGTTOU};
    use libc::{SIGUSR1, SIGUSR2, SIGWINCH};
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPWR]
        .into_iter()
        .chain([SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT])
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

/// Rust's runtime ignores SIGPIPE before `main`, so a constructor notes how it was.
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_PIPE: extern "C" fn() = {
    extern "C" fn note() {
        let old = set_disposition(libc::SIGPIPE, libc::SIG_IGN);
        PIPE_WAS_IGNORED.store(old == libc::SIG_IGN, Relaxed);
    }
    note
};

fn set_disposition(signal: i32, disposition: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: callers pass only the default and the ignoring disposition.
    unsafe { libc::signal(signal, disposition) }
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    // SAFETY: a zeroed set is empty.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

fn change_mask(how: i32, set: &libc::sigset_t) -> libc::sigset_t {
    let mut old = set_of([]);
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, set, &mut old) };
    old
}

/// What this process started with, and the program must start with too.
pub struct Inherited {
    mask: libc::sigset_t,
    child_disposition: libc::sighandler_t,
}

impl Inherited {
    /// Blocks the signals that [`next`] takes. No other thread may have started yet.
    pub fn take_over() -> Self {
        // With SIGXFSZ blocked, a recording that is too large for `ulimit -f` is an error with a message.
        let mask = change_mask(libc::SIG_BLOCK, &set_of(relayed().chain([SIGCHLD, libc::SIGXFSZ])));
        Self { mask, child_disposition: set_disposition(SIGCHLD, libc::SIG_DFL) }
    }

    pub(crate) fn restore(&self) {
        set_disposition(SIGCHLD, self.child_disposition);
        set_disposition(libc::SIGPIPE, if PIPE_WAS_IGNORED.load(Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL });
        change_mask(libc::SIG_SETMASK, &self.mask);
    }
}

/// The next signal and its sender, which is zero for the kernel.
pub fn next(longest: Duration) -> Option<(i32, u32)> {
    let timeout = timespec(longest);
    // SAFETY: the pointers are valid, and the kernel fills the field that is read.
    unsafe {
        let mut information: libc::siginfo_t = std::mem::zeroed();
        let signal = check(libc::sigtimedwait(&set_of(relayed().chain([SIGCHLD])), &mut information, &timeout)).ok()?;
        Some((signal, information.si_pid() as u32))
    }
}

/// Once the program is gone, lets Ctrl-Z and Ctrl-\ act on this process. Ctrl-C still cannot cost the recording.
pub fn stop_relaying() {
    while next(Duration::ZERO).is_some() {}
    change_mask(libc::SIG_UNBLOCK, &set_of([SIGTSTP, libc::SIGQUIT]));
}

pub fn send(pid: u32, signal: i32) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::kill(pid as i32, signal) };
}

/// Stops this process with a job-control signal, and returns when it is continued.
pub fn stop_self(signal: i32) {
    // SAFETY: the call takes only a number.
    unsafe { libc::raise(signal) };
    change_mask(libc::SIG_SETMASK, &change_mask(libc::SIG_UNBLOCK, &set_of([signal])));
}

pub fn shares_group_with(pid: u32) -> bool {
    // SAFETY: the calls take only numbers.
    unsafe { libc::getpgid(pid as i32) == libc::getpgrp() }
}

/// Whether this process's group has the terminal.
pub fn in_foreground() -> bool {
    // SAFETY: the calls take only numbers.
    std::fs::File::open("/dev/tty")
        .is_ok_and(|terminal| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() })
}

/// A child in this process's group that reports the signals it gets.
///
/// Nothing in a signal says whether it was sent to one process or to its group. If the witness got it too, it was.
pub struct Witness {
    pid: u32,
    reports: PipeReader,
}

impl Witness {
    /// The relayed signals must be blocked already.
    pub fn fork() -> io::Result<Self> {
        let (reports, mut writer) = io::pipe()?;
        let (relayed, parent) = (set_of(relayed()), std::process::id());
        // SAFETY: the child makes only system calls, and never returns.
        unsafe {
            let pid = check(libc::fork())?;
            if pid != 0 {
                return Ok(Self { pid: pid as u32, reports });
            }
            libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL);
            // Under its parent's name it would get the signals that are sent by that name.
            libc::prctl(libc::PR_SET_NAME, c"witness".as_ptr());
            (0..3).for_each(|descriptor| _ = libc::close(descriptor));
            while libc::getppid() as u32 == parent {
                let signal = libc::sigwaitinfo(&relayed, std::ptr::null_mut());
                if signal > 0 && writer.write(&[signal as u8]).is_err() {
                    break;
                }
            }
            libc::_exit(0)
        }
    }

    /// Whether it has got this signal, or gets it within the time.
    pub fn saw(&mut self, signal: i32, longest: Duration) -> bool {
        let mut reported = [0];
        while poll([self.reports.as_fd()], longest)[0] != 0 && self.reports.read_exact(&mut reported).is_ok() {
            if i32::from(reported[0]) == signal {
                return true;
            }
        }
        false
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        send(self.pid, SIGKILL);
        let _ = crate::process::wait_for(libc::P_PID, self.pid, libc::WEXITED);
    }
}

/// Whether a signal is one with which people and service managers end a program.
pub fn asks_to_end(signal: i32) -> bool {
    matches!(signal, libc::SIGHUP | libc::SIGINT | libc::SIGQUIT | libc::SIGTERM)
}
