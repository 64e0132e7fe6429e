//! Starting a program, and learning what becomes of processes.

mod limits;

pub(crate) use limits::is_unlimited;
pub use limits::{LiftedLimits, fit_address_space, raise_file_limit};

use crate::signals::Inherited;
use crate::{check, poll};
use std::ffi::{CString, OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

/// A child that waits to be told to execute its program. It exits if it is dropped first.
pub struct Paused {
    pub pid: u32,
    go: PipeWriter,
    failure: PipeReader,
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

impl Paused {
    /// The child has the signal mask and dispositions that this process started with.
    pub fn fork(program: &Path, arguments: &[OsString], signals: &Inherited) -> io::Result<Self> {
        let program = c_string(program.as_os_str())?;
        let arguments = arguments.iter().map(|argument| c_string(argument)).collect::<io::Result<Vec<_>>>()?;
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).chain([std::ptr::null()]).collect();
        let ((mut wait, go), (failure, mut report)) = (io::pipe()?, io::pipe()?);
        // SAFETY: the child makes only system calls, on memory that was prepared above, and never returns.
        let pid = unsafe {
            let pid = check(libc::fork())?;
            if pid == 0 {
                drop(go);
                if wait.read_exact(&mut [0]).is_ok() {
                    signals.restore();
                    libc::execvp(program.as_ptr(), pointers.as_ptr());
                    let _ = report.write(&io::Error::last_os_error().raw_os_error().unwrap_or(0).to_ne_bytes());
                }
                libc::_exit(126);
            }
            pid
        };
        Ok(Self { pid: pid as u32, go, failure })
    }

    /// Lets the child go, and returns once its `exec` has succeeded or failed.
    pub fn execute(mut self) -> io::Result<()> {
        self.go.write_all(&[0])?;
        let mut errno = [0; 4];
        self.failure
            .read_exact(&mut errno)
            .map_or(Ok(()), |()| Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Exited(i32),
    Killed(i32),
    /// By job control.
    Stopped(i32),
    /// For its tracer, with the signal in the low byte and any event above.
    Trapped(i32),
}

/// The next change among the children and tracees that `id` selects. `flags` are added to those of `waitid`.
pub(crate) fn wait_for(kind: libc::idtype_t, id: u32, flags: i32) -> io::Result<Option<(u32, Change)>> {
    // SAFETY: the structure is plain numbers, and the kernel fills the fields that are read.
    let (pid, code, status) = unsafe {
        let mut information: libc::siginfo_t = std::mem::zeroed();
        check(libc::waitid(kind, id, &mut information, libc::__WALL | flags))?;
        (information.si_pid(), information.si_code, information.si_status())
    };
    let change = match code {
        libc::CLD_EXITED => Change::Exited(status),
        libc::CLD_STOPPED => Change::Stopped(status),
        libc::CLD_TRAPPED => Change::Trapped(status),
        _ => Change::Killed(status),
    };
    Ok((pid != 0).then_some((pid as u32, change)))
}

/// The next change among this process's children, if there is one. A trap stays for the thread that traces the child.
pub fn next_change() -> Option<(u32, Change)> {
    let peek = libc::WEXITED | libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT;
    let (pid, change) = wait_for(libc::P_ALL, 0, peek).ok()??;
    match change {
        Change::Trapped(_) => {}
        Change::Stopped(_) => _ = wait_for(libc::P_PID, pid, libc::WSTOPPED | libc::WNOHANG),
        Change::Exited(_) | Change::Killed(_) => _ = wait_for(libc::P_PID, pid, libc::WEXITED | libc::WNOHANG),
    }
    Some((pid, change))
}

/// Makes orphaned descendants children of this process, which keeps the right to trace them.
pub fn adopt_orphans() {
    // SAFETY: the call takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
}

pub fn may_execute(path: &Path) -> bool {
    // SAFETY: the string is terminated.
    c_string(path.as_os_str()).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0)
}

pub fn has_file_capabilities(path: &Path) -> bool {
    let name = c"security.capability".as_ptr();
    // SAFETY: the strings are terminated, and no value is asked for.
    c_string(path.as_os_str())
        .is_ok_and(|path| unsafe { libc::getxattr(path.as_ptr(), name, std::ptr::null_mut(), 0) } > 0)
}

/// The effective user and group.
pub fn identity() -> (u32, u32) {
    // SAFETY: the calls take no arguments.
    unsafe { (libc::geteuid(), libc::getegid()) }
}

/// One process, however its id is reused later.
pub struct Handle(OwnedFd);

impl Handle {
    pub fn open(pid: u32) -> io::Result<Self> {
        // SAFETY: the call returns a new descriptor.
        unsafe { Ok(Self(OwnedFd::from_raw_fd(check(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as i32))) }
    }

    pub fn has_ended(&self) -> bool {
        poll([self.0.as_fd()], Duration::ZERO)[0] != 0
    }
}

/// Adds to the niceness of the calling thread alone, which is how Linux keeps it.
pub fn lower_thread_priority(steps: i32) {
    // SAFETY: the call takes only a number.
    unsafe { libc::nice(steps) };
}
