//! Following a thread through an `exec`, to put the agent into the new program.

use crate::session::{self, Session};
use crate::watcher::Watcher;
use crate::{inject, procfs};
use memops_sys::shared::Segment;
use memops_sys::signals;
use memops_sys::trace::{Stop, Tracee};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

pub const PRIVILEGED: &str = "it gains privileges, which it would lose under a tracer";

/// An `exec` takes some hundreds of microseconds, and a failed one gives the tracer no stop to wait for.
const POLL: Duration = Duration::from_micros(50);

pub fn runs_natively(session: &Session, program: &str, cause: &str) {
    session.missed(format!("{program} ran natively, unrecorded, with all that it started: {cause}"));
}

/// A thread that is attached and about to call `exec`.
pub struct Attempt {
    cancelled: Arc<AtomicBool>,
    replaced: Arc<AtomicBool>,
    result: Receiver<io::Result<()>>,
}

impl Attempt {
    /// If the agent cannot go into the command itself, the command is killed before it runs.
    pub fn of_command(session: &Arc<Session>, pid: u32) -> io::Result<Self> {
        Self::start(session, pid, None)
    }

    /// `segment` is that of the program which calls `exec`, whose watcher is woken when that succeeds.
    pub fn of_descendant(session: &Arc<Session>, tid: u32, segment: &Arc<Segment>) -> io::Result<Self> {
        Self::start(session, tid, Some(Arc::downgrade(segment)))
    }

    fn start(session: &Arc<Session>, tid: u32, predecessor: Option<Weak<Segment>>) -> io::Result<Self> {
        let (results, result) = channel();
        let attempt = Self { cancelled: Arc::default(), replaced: Arc::default(), result };
        let (cancelled, replaced) = (attempt.cancelled.clone(), attempt.replaced.clone());
        session.spawn(move |session| {
            let mut tracee = match Tracee::seize(tid) {
                Ok(tracee) => tracee,
                Err(error) => return drop(results.send(Err(error))),
            };
            let _ = results.send(Ok(()));
            match wait_for_exec(session, &mut tracee, &cancelled) {
                Stop::Exec => {}
                stop => return drop(tracee.detach(stop)),
            }
            let pid = tracee.tid();
            replaced.store(true, SeqCst);
            predecessor.as_ref().and_then(Weak::upgrade).inspect(|segment| session::ring(segment));
            let injected =
                inject::inject(session, &mut tracee).map(|segment| Watcher::after_exec(session, segment, pid));
            match &injected {
                Err(_) if predecessor.is_none() => signals::send(pid, signals::SIGKILL),
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(error) => runs_natively(session, &procfs::name(pid), &error.to_string()),
                Ok(_) => {}
            }
            let _ = tracee.detach(Stop::Exec);
            match injected {
                Ok(watcher) => {
                    drop(results);
                    watcher.run();
                }
                Err(error) => drop(results.send(Err(error))),
            }
        });
        attempt.result.recv().unwrap_or_else(|_| Err(io::Error::other("no thread could be started")))?;
        Ok(attempt)
    }

    /// Waits until the agent is in the new program.
    pub fn finish(self) -> io::Result<()> {
        self.result.recv().unwrap_or(Ok(()))
    }

    /// Lets the thread go, since its `exec` failed.
    pub fn cancel(self) {
        self.cancelled.store(true, SeqCst);
        let _ = self.finish();
    }

    /// Whether the old program is gone.
    pub fn succeeded(&self) -> bool {
        self.replaced.load(SeqCst)
    }

    pub fn is_over(&self) -> bool {
        !matches!(self.result.try_recv(), Err(TryRecvError::Empty))
    }
}

/// The stop at the new program, or the first stop after the attempt was given up.
fn wait_for_exec(session: &Session, tracee: &mut Tracee, cancelled: &AtomicBool) -> Stop {
    loop {
        let given_up = cancelled.load(SeqCst) || session.is_closing();
        if given_up {
            let _ = tracee.interrupt();
        }
        match tracee.wait_any(given_up) {
            None => std::thread::sleep(POLL),
            Some(stop) if given_up || matches!(stop, Stop::Exec | Stop::Gone) => return stop,
            Some(stop) => drop(tracee.resume(stop, false)),
        }
    }
}
