//! Runs a command to its end, under a time limit.

use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// Only a hang reaches this, even on a loaded machine.
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// What a finished command left behind.
#[derive(Debug)]
pub struct Outcome {
    /// As a shell reports it: 128 + N for signal N.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// `stdout` before it was turned into text.
    pub stdout_bytes: Vec<u8>,
}

/// Runs `command` in a process group of its own, with no input, until it has ended and its output is closed.
pub fn run(command: &mut Command) -> Result<Outcome> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot start {}", describe(command)))?;
    let deadline = Instant::now() + TIME_LIMIT;
    let pipes = [drain(child.stdout.take().context("no stdout")?), drain(child.stderr.take().context("no stderr")?)];
    let [stdout, stderr] = pipes.map(|pipe| pipe.recv_timeout(deadline.saturating_duration_since(Instant::now())));
    if let (Ok(stdout), Ok(stderr)) = (stdout, stderr) {
        while Instant::now() < deadline {
            if let Some(status) = child.try_wait()? {
                return Ok(Outcome {
                    status: status.code().or(status.signal().map(|signal| 128 + signal)).context("no status")?,
                    stdout: String::from_utf8_lossy(&stdout).into_owned(),
                    stderr: String::from_utf8_lossy(&stderr).into_owned(),
                    stdout_bytes: stdout,
                });
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
    kill_group(&mut child)?;
    bail!("no end after {} s: {}", TIME_LIMIT.as_secs(), describe(command))
}

/// Runs `command` and returns its standard output. Any status but 0 is an error.
pub fn succeed(command: &mut Command) -> Result<String> {
    let outcome = run(command)?;
    ensure!(outcome.status == 0, "status {}: {}\n{}", outcome.status, describe(command), outcome.stderr);
    Ok(outcome.stdout)
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn drain(mut pipe: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).expect("a pipe is readable");
        // The receiver is gone after a timeout.
        let _ = sender.send(bytes);
    });
    receiver
}

/// The leader is not reaped yet, so its id still names this group and no other.
fn kill_group(leader: &mut Child) -> Result<()> {
    Command::new("sh").arg("-c").arg(format!("kill -KILL -{}", leader.id())).status()?;
    leader.wait()?;
    Ok(())
}
