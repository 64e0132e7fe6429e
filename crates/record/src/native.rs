//! Programs that run with no agent, for the sampler: the same care for signals, job control and statuses.

use crate::{Error, command, launch};
use memops_sys::process::{self, Handle, Paused};
use memops_sys::signals::{self, Inherited, Witness};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(20);

/// A command that has its process id, and waits before its `exec`.
pub struct Native {
    program: PathBuf,
    child: Paused,
    witness: Witness,
}

pub struct Ending {
    /// As a shell reports it.
    pub status: u8,
    pub signal: Option<i32>,
}

impl Native {
    /// No other thread may have started yet.
    pub fn fork(command: &[OsString]) -> Result<Self, Error> {
        let program = command::find(command.first().map_or("".as_ref(), |name| name))?;
        let inherited = Inherited::take_over();
        let witness = Witness::fork()?;
        let child = Paused::fork(&program, command, &inherited)?;
        process::raise_file_limit();
        Ok(Self { program, child, witness })
    }

    pub fn pid(&self) -> u32 {
        self.child.pid
    }

    /// The kernel ends an ordinary user's perf events when such a program starts.
    pub fn gains_privileges(&self) -> bool {
        command::gains_privileges(&self.program)
    }

    /// Runs the command to its end, and on while `goes_on`.
    pub fn run(self, goes_on: impl Fn() -> bool) -> Result<Ending, Error> {
        let Self { program, child, mut witness } = self;
        let (command, mut signal) = (child.pid, None);
        child.execute().map_err(|error| Error::Exec(program, error))?;
        let note_killed = |pid, by| signal = signal.or((pid == command).then_some(by));
        let status = launch::supervise(command, &mut witness, note_killed, goes_on);
        Ok(Ending { status, signal })
    }
}

/// A process that something else started. No signal is passed on to it.
pub struct Bystander(Handle);

impl Bystander {
    /// No other thread may have started yet.
    pub fn of(pid: u32) -> Result<Self, Error> {
        Inherited::take_over();
        process::raise_file_limit();
        Ok(Self(Handle::open(pid)?))
    }

    /// Returns when memops is asked to end, or when the process has ended and nothing `goes_on`.
    pub fn wait(&self, goes_on: impl Fn() -> bool) {
        while !self.0.has_ended() || goes_on() {
            match signals::next(POLL) {
                Some((signal, _)) if signals::asks_to_end(signal) => return,
                Some((signals::SIGTSTP, _)) => signals::stop_self(signals::SIGTSTP),
                _ => {}
            }
        }
    }
}

/// Ends a `run` or a `wait` as a SIGTERM from the user would.
pub fn ask_to_end() {
    signals::send(std::process::id(), libc::SIGTERM);
}
