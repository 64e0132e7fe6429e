//! The main thread: it starts the command, stands in for it towards signals and job control, and reaps.

use crate::follow::{self, Attempt};
use crate::session::Session;
use crate::{Error, Options, Outcome, Sink, command, procfs, x86};
use memops_sys::process::{self, Change, Paused};
use memops_sys::signals::{self, Inherited, Witness};
use std::sync::Arc;
use std::time::Duration;

/// How long the witness has to report a signal that was sent to the whole group.
const WITNESS_DELAY: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(2);

/// Runs the command under the agent. No other thread may have started yet.
pub fn record(options: Options, sink: Arc<dyn Sink>) -> Result<Outcome, Error> {
    x86::check_processor()?;
    let program = command::find(options.command.first().map_or("".as_ref(), |name| name))?;
    if let Some(kind) = command::foreign_kind(&program) {
        return Err(Error::Foreign(program, kind));
    }
    let inherited = Inherited::take_over();
    let mut witness = Witness::fork()?;
    let child = Paused::fork(&program, &options.command, &inherited)?;
    process::adopt_orphans();
    process::raise_file_limit();
    process::fit_address_space();
    if !procfs::overcommit_is_strict() {
        memops_sys::heap::grow_in_large_steps();
    }

    let (pid, session) = (child.pid, Session::new(options, sink));
    let attempt = match command::gains_privileges(&program) {
        true => {
            follow::runs_natively(&session, &program.to_string_lossy(), follow::PRIVILEGED);
            None
        }
        false => Some(Attempt::of_command(&session, pid).map_err(Error::Ptrace)?),
    };
    child.execute().map_err(|error| Error::Exec(program, error))?;
    attempt.map_or(Ok(()), Attempt::finish).map_err(Error::Inject)?;

    let goes_on = || session.options.wait_all && session.has_watchers();
    let status = supervise(pid, &mut witness, |pid, signal| session.note_killed(pid, signal), goes_on);
    signals::stop_relaying();
    session.sink.command_ended();
    Ok(session.close(status))
}

/// Returns the command's status once it has ended and the recording no longer `goes_on`.
pub(crate) fn supervise(
    command: u32,
    witness: &mut Witness,
    mut note_killed: impl FnMut(u32, i32),
    goes_on: impl Fn() -> bool,
) -> u8 {
    let mut status = None;
    loop {
        let mut patience = if status.is_some() { 10 * POLL } else { Duration::from_secs(1) };
        while let Some((pid, change)) = process::next_change() {
            match change {
                Change::Trapped(_) => {
                    // Until its tracer takes the trap, it hides other changes.
                    patience = POLL;
                    break;
                }
                Change::Killed(signal) => {
                    note_killed(pid, signal);
                    status = status.or((pid == command).then_some(128 + signal as u8));
                }
                Change::Exited(code) if pid == command => status = Some(code as u8),
                // A shell must see its job stop. A SIGSTOP from elsewhere is undone from there, for the program alone.
                Change::Stopped(signal)
                    if pid == command && (signal != signals::SIGSTOP || signals::in_foreground()) =>
                {
                    signals::stop_self(signal);
                }
                Change::Exited(_) | Change::Stopped(_) => {}
            }
        }
        if let Some(status) = status.filter(|_| !goes_on()) {
            return status;
        }
        match (signals::next(patience), status) {
            (None | Some((signals::SIGCHLD, _)), _) => {}
            (Some((signal, sender)), None) => relay(command, signal, sender, witness),
            (Some((signal, _)), Some(status)) if signals::asks_to_end(signal) => return status,
            (Some(_), Some(_)) => {}
        }
    }
}

/// Passes a signal on, unless the program got it too or sent it.
fn relay(command: u32, signal: i32, sender: u32, witness: &mut Witness) {
    let to_group = witness.saw(signal, WITNESS_DELAY);
    if sender != command && !(to_group && signals::shares_group_with(command)) {
        signals::send(command, signal);
    }
}
