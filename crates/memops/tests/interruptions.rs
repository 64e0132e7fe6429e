//! What becomes of the program and the recording when a run is interrupted from outside.

mod common;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use common::process::{run, succeed};
use common::requirement::available;
use common::{MEMOPS, Sandbox};

const MODES: [&str; 2] = ["exact", "light"];

/// Says `ready`, then `signal` for each one that it gets. When its input ends, it goes on to use a new thread, a new
/// process and new code. The alarm turns a hang into a failure.
const WAITER: &str = r#"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;
static void say(int signal) { write(1, "signal\n", 7); }
static void *allocate(void *unused) { return kept = malloc(123456); }

int main(void) {
    char byte;
    pthread_t thread;
    alarm(120);
    signal(SIGINT, say);
    signal(SIGTERM, say);
    allocate(NULL);
    write(1, "ready\n", 6);
    while (read(0, &byte, 1) == 1) write(1, &byte, 1);
    pthread_create(&thread, NULL, allocate, NULL);
    pthread_join(thread, NULL);
    system("echo finished");
    return 3;
}
"#;

/// Loses a block, then has each thread block in a call that the kernel does not restart after a stop. When its input
/// ends, it lets them finish and prints their results. It handles no signal.
const BLOCKED: &str = r#"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/uio.h>
#include <unistd.h>

static int wake[2], full[2];
static char bytes[1 << 20];
static sigset_t awaited;
void *volatile lost;

static void *lose(void *unused) { return lost = malloc(4321), lost = NULL; }
static void *in_sigtimedwait(void *unused) { return (void *)(long)sigtimedwait(&awaited, NULL, &(struct timespec){120}); }
static void *in_writev(void *unused) { return (void *)writev(full[1], (struct iovec[]){{bytes, 1 << 19}, {bytes, 1 << 19}}, 2); }
static void *in_epoll_wait(void *unused) {
    struct epoll_event event = {EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, wake[0], &event);
    return (void *)(long)epoll_wait(set, &event, 1, 120000);
}

int main(void) {
    void *(*const calls[])(void *) = {in_sigtimedwait, in_writev, in_epoll_wait}, *result;
    pthread_t threads[3];
    alarm(120);
    pipe(wake), pipe(full);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    pthread_create(threads, NULL, lose, NULL);
    pthread_join(threads[0], NULL);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, calls[i], NULL);
    read(full[0], bytes, 1);
    write(1, "ready\n", 6);
    read(0, bytes, 1);
    kill(getpid(), SIGUSR1);
    write(wake[1], "", 1);
    for (long got = 1; got < sizeof bytes;) got += read(full[0], bytes, sizeof bytes);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], &result), printf("%ld\n", (long)result);
}
"#;

/// Says `ready` and waits for a byte. Then it makes more accesses than the ring holds, and says `done`.
const BUSY: &str = r#"
#include <unistd.h>

volatile struct tally { long count, rest[1000]; } tally;

int main(void) {
    char byte;
    alarm(120);
    write(1, "ready\n", 6);
    read(0, &byte, 1);
    write(1, "started\n", 8);
    for (long i = 0; i < 3000000; i++) tally.count = i;
    write(1, "done\n", 5);
}
"#;

/// `memops record` on the waiter, in a process group of its own.
struct Session {
    recorder: Child,
    output: BufReader<ChildStdout>,
}

impl Session {
    fn start(sandbox: &Sandbox, mode: &str) -> Self {
        let mut command = sandbox.command(MEMOPS);
        command.args(["record", "-q", "--mode", mode, "--", "./waiter"]);
        let mut recorder = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(recorder.stdout.take().unwrap());
        let mut session = Self { recorder, output };
        assert_eq!(session.line(), "ready\n");
        session
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    /// Closes the program's input, and returns the rest of its output and the recorder's exit code.
    fn finish(mut self) -> (String, Option<i32>) {
        drop(self.recorder.stdin.take());
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        (rest, self.recorder.wait().unwrap().code())
    }
}

/// An interactive shell on a terminal, in a tmux server of its own.
struct Terminal<'a>(&'a Sandbox);

impl<'a> Terminal<'a> {
    fn open(sandbox: &'a Sandbox) -> Self {
        let terminal = Self(sandbox);
        terminal.tmux(&[
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            "200",
            "-y",
            "100",
            "env LC_ALL=C PS1=prompt: HISTFILE= bash --norc",
        ]);
        terminal.wait_for("prompt:");
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        succeed(self.0.command("tmux").args(["-S", "socket"]).args(arguments)).unwrap()
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// Returns the screen, once it shows `text`.
    fn wait_for(&self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let screen = self.tmux(&["capture-pane", "-p", "-J"]);
            if screen.contains(text) {
                return screen;
            }
            assert!(Instant::now() < deadline && !screen.contains("error:"), "no {text:?} in:\n{screen}");
            thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        // A panic here would hide the test's own.
        let _ = run(self.0.command("tmux").args(["-S", "socket", "kill-server"]));
    }
}

fn sandbox_with_waiter() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("cc -O2 -g -pthread", "waiter.c", WAITER);
    sandbox
}

fn send(sandbox: &Sandbox, signal: &str, pid: u32) {
    succeed(sandbox.command("sh").arg("-c").arg(format!("kill -{signal} {pid}"))).unwrap();
}

fn assert_recorded_to_the_end(sandbox: &Sandbox) {
    assert_eq!(sandbox.json(&["report"])["complete"], true);
    assert!(sandbox.json(&["report", "heap"])["totals"]["bytes"].as_u64().unwrap() >= 2 * 123_456);
}

#[test]
fn input_reaches_the_program() {
    let sandbox = sandbox_with_waiter();
    let mut session = Session::start(&sandbox, "exact");
    session.recorder.stdin.as_mut().unwrap().write_all(b"typed\n").unwrap();
    assert_eq!(session.line(), "typed\n");
    assert_eq!(session.finish(), ("finished\n".to_owned(), Some(3)));
}

#[test]
fn a_signal_to_memops_is_passed_on_once() {
    let sandbox = sandbox_with_waiter();
    for mode in MODES {
        let mut session = Session::start(&sandbox, mode);
        send(&sandbox, "TERM", session.recorder.id());
        assert_eq!(session.line(), "signal\n");
        assert_eq!(session.finish(), ("finished\n".to_owned(), Some(3)));
        assert_recorded_to_the_end(&sandbox);
    }
}

#[test]
fn ctrl_c_arrives_once_and_ctrl_z_suspends() {
    if !available(&["tmux", "bash"]) {
        return;
    }
    let sandbox = sandbox_with_waiter();
    let terminal = Terminal::open(&sandbox);
    terminal.press(&[&format!("'{MEMOPS}' record -q -- ./waiter"), "Enter"]);
    terminal.wait_for("ready\n");
    terminal.press(&["C-c"]);
    terminal.wait_for("signal\n");
    terminal.press(&["C-z"]);
    terminal.wait_for("Stopped");
    terminal.press(&["echo turn$((1 + 1)); fg; echo status=$?.", "Enter"]);
    // The shell has left its line editor by now, so the next key goes to the program.
    terminal.wait_for("turn2\n");
    terminal.press(&["C-d"]);
    let screen = terminal.wait_for("status=3.");
    assert_eq!(screen.matches("signal\n").count(), 1, "{screen}");
    assert_recorded_to_the_end(&sandbox);
}

#[test]
fn the_program_outlives_memops_and_the_earlier_recording_is_unharmed() {
    let sandbox = sandbox_with_waiter();
    for mode in MODES {
        Session::start(&sandbox, mode).finish();
        let earlier = fs::read(sandbox.path("memops.data")).unwrap();
        let mut session = Session::start(&sandbox, mode);
        session.recorder.kill().unwrap();
        assert_eq!(session.finish(), ("finished\n".to_owned(), None));
        let kept = |name: &str| fs::read(sandbox.path(name)).is_ok_and(|bytes| bytes == earlier);
        assert!(kept("memops.data") || kept("memops.data.old"));
    }
}

#[test]
fn a_young_process_waits_for_a_stopped_recorder_and_outlives_a_killed_one() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc -O2 -g", "waiter.c", BUSY);
    for (signal, status) in [("CONT", Some(0)), ("KILL", None)] {
        let mut session = Session::start(&sandbox, "exact");
        send(&sandbox, "STOP", session.recorder.id());
        session.recorder.stdin.as_mut().unwrap().write_all(b"x").unwrap();
        assert_eq!(session.line(), "started\n");
        // That gives it time to fill the ring. The outcome is the same if it has not.
        thread::sleep(Duration::from_millis(300));
        send(&sandbox, signal, session.recorder.id());
        assert_eq!(session.finish(), ("done\n".to_owned(), status));
        if status.is_some() {
            let members = sandbox.json(&["report", "members", "-C", "tally"]);
            assert_eq!(members["members"][0]["writes"], 3_000_000);
        }
    }
}

#[test]
fn a_program_that_dies_of_the_signal_still_gets_its_leak_scan() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc -O2 -g -pthread", "waiter.c", BLOCKED);
    let mut session = Session::start(&sandbox, "light");
    send(&sandbox, "TERM", session.recorder.id());
    assert_eq!(session.line(), "");
    assert_eq!(session.finish(), (String::new(), Some(143)));
    assert_eq!(sandbox.json(&["report"])["processes"][0]["signal"], 15);
    assert_eq!(sandbox.json(&["report", "leaks"])["leaks"][0]["bytes"], 4321);
}

#[test]
fn calls_go_on_unseen_after_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc -O2 -g -pthread", "waiter.c", BLOCKED);
    let session = Session::start(&sandbox, "light");
    for _ in 0..2 {
        succeed(sandbox.command(MEMOPS).args(["snapshot", &session.recorder.id().to_string(), "-o", "now.data"]))
            .unwrap();
    }
    assert_eq!(session.finish(), ("10\n1048576\n1\n".to_owned(), Some(0)));
}

#[test]
fn a_full_disk_is_a_clear_error() {
    let outcome = Sandbox::new().memops(&["record", "-o", "/dev/full", "--", "true"]);
    assert_eq!(outcome.status, 125);
    assert!(outcome.stderr.to_lowercase().contains("no space"), "{}", outcome.stderr);
}
