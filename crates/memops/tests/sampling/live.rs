//! `record --mode sample`: statuses, signals, attaching, losses and permissions.

use crate::common::process::{run, succeed};
use crate::common::{MEMOPS, Sandbox};
use crate::{compile, member, samples_in, warned};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

const RECORD: [&str; 4] = ["record", "--mode", "sample", "--timer"];
const NOBODY: u32 = 65534;

/// Answers each line: `old` has a thread that was started first work, `new` a new thread, and `fork` a child.
/// It ends with the number of signals that it got.
const SERVER: &str = r#"
#include "burn.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
struct load { long jobs; } load;
static sem_t asked, done;
static volatile int signals;
#define WORK(name) __attribute__((noipa)) static void *name(void *unused) { \
    FOR_MILLISECONDS(200) for (int i = 0; i < 100000; i++) __atomic_fetch_add(&load.jobs, 1, __ATOMIC_RELAXED); \
    return unused; }
WORK(in_old_thread) WORK(in_new_thread) WORK(in_child)
static void *serve(void *unused) { for (;;) if (!sem_wait(&asked)) in_old_thread(unused), sem_post(&done); }
static void count(int signal) { signals++; write(1, "signal\n", 7); }
int main(void) {
    pthread_t thread;
    char line[16];
    signal(SIGINT, count), signal(SIGTERM, count), setlinebuf(stdout);
    sem_init(&asked, 0, 0), sem_init(&done, 0, 0), pthread_create(&thread, 0, serve, 0);
    for (puts("ready"); fgets(line, sizeof line, stdin); puts("done")) {
        if (line[0] == 'o') sem_post(&asked), sem_wait(&done);
        if (line[0] == 'n') pthread_create(&thread, 0, in_new_thread, 0), pthread_join(thread, 0);
        if (line[0] == 'f') fork() ? (void)wait(0) : _exit(!!in_child(0));
    }
    return signals;
}
"#;

/// A process that a test talks to. It is killed if the test fails first.
struct Talk(Child);

impl Talk {
    fn start(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .process_group(0)
                .spawn()
                .unwrap(),
        )
    }

    fn server(command: &mut Command) -> Self {
        let mut server = Self::start(command);
        server.expect("ready");
        server
    }

    fn attach(&self, sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut memops =
            Self::start(sandbox.command(MEMOPS).args(RECORD).args(flags).args(["-p", &self.0.id().to_string()]));
        let notice = line(memops.0.stderr.as_mut().unwrap());
        assert!(notice.contains("sampling process"), "{notice}");
        memops
    }

    fn expect(&mut self, text: &str) {
        assert_eq!(line(self.0.stdout.as_mut().unwrap()).trim(), text);
    }

    fn ask(&mut self, request: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{request}").unwrap();
        self.expect("done");
    }

    fn signal(&self, name: &str) {
        succeed(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.0.id()))).unwrap();
    }

    fn status(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn line(pipe: impl Read) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, pipe).read_line(&mut line).unwrap();
    line
}

fn with_server() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "server.c", SERVER);
    sandbox
}

#[test]
fn the_status_is_the_programs_or_says_why_it_did_not_run() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "");
    let status = |arguments: &[&str]| sandbox.memops(&[&RECORD, arguments].concat()).status;
    assert_eq!((status(&["./absent"]), status(&["./text"]), status(&["-p", "4194305"])), (127, 126, 125));
    assert_eq!(status(&["-F", "1000000000", "true"]), 125);
    assert!(!sandbox.path("memops.data").exists());
    assert_eq!(status(&["sh", "-c", "exit 3"]), 3);
    assert_eq!(sandbox.json(&["report"])["processes"][0]["status"], 3);
    assert_eq!(status(&["sh", "-c", "kill -KILL $$"]), 137);
    assert_eq!(sandbox.json(&["report"])["processes"][0]["signal"], 9);
    assert_eq!(status(&["--duration", "50ms", "sleep", "100"]), 143);
}

#[test]
fn descendants_are_sampled_and_wait_all_outlasts_the_command() {
    let sandbox = with_server();
    let script = "echo old | ./server; (echo new | ./server >/dev/null &)";
    let outcome = sandbox.memops(&[&RECORD[..], &["--wait-all", "sh", "-c", script]].concat());
    assert_eq!((outcome.status, outcome.stdout.as_str()), (0, "ready\ndone\n"));
    assert!(samples_in(&sandbox, "in_old_thread") > 50 && samples_in(&sandbox, "in_new_thread") > 50);
}

#[test]
fn a_signal_to_memops_reaches_the_program_once() {
    let sandbox = with_server();
    let mut memops = Talk::server(sandbox.command(MEMOPS).args(RECORD).arg("./server"));
    memops.signal("TERM");
    memops.expect("signal");
    memops.ask("old");
    assert_eq!(memops.status(), Some(1));
    assert!(samples_in(&sandbox, "in_old_thread") > 50);
}

#[test]
fn attaching_sees_old_and_new_threads_and_leaves_the_process_alone() {
    let sandbox = with_server();
    let mut server = Talk::server(&mut sandbox.command("./server"));
    fs::remove_file(sandbox.path("server")).unwrap();
    let mut memops = server.attach(&sandbox, &[]);
    ["old", "new", "fork"].into_iter().for_each(|request| server.ask(request));
    memops.signal("INT");
    assert_eq!(memops.status(), Some(0));
    for function in ["in_old_thread", "in_new_thread", "in_child"] {
        assert!(samples_in(&sandbox, function) > 50, "{function}");
    }
    assert!(member(&sandbox, "load::jobs")["samples"].as_u64() > Some(150));

    assert_eq!(server.attach(&sandbox, &["--duration", "50ms"]).status(), Some(0));
    server.ask("old");
    assert_eq!(server.status(), Some(0));
}

#[test]
fn a_process_that_exits_while_attached_gives_a_recording() {
    let sandbox = with_server();
    let mut server = Talk::server(&mut sandbox.command("./server"));
    let mut memops = server.attach(&sandbox, &[]);
    server.ask("old");
    drop(server.0.stdin.take());
    assert_eq!(memops.status(), Some(0));
    assert!(samples_in(&sandbox, "in_old_thread") > 50);
}

#[test]
fn samples_that_find_the_ring_full_are_reported() {
    let sandbox = with_server();
    let flags = ["-F", "4000", "--stack-bytes", "65528", "./server"];
    let mut memops = Talk::server(sandbox.command(MEMOPS).args(RECORD).args(flags));
    memops.signal("STOP");
    (0..3).for_each(|_| memops.ask("old"));
    memops.signal("CONT");
    memops.ask("new");
    assert_eq!(memops.status(), Some(0));
    let summary = sandbox.json(&["report"]);
    assert!(summary["complete"] == false && warned(&summary, "were lost"), "{summary}");
    assert!(summary["sampling"]["lost"].as_u64() > Some(100));
}

#[test]
fn an_ordinary_user_samples_a_command_but_not_the_kernel() {
    let sandbox = with_server();
    let is_root = fs::metadata(sandbox.path("server")).unwrap().uid() == 0;
    fs::set_permissions(sandbox.path(""), fs::Permissions::from_mode(0o777)).unwrap();
    // Another process makes the copy: a file that this one has open for writing cannot be run by its other threads.
    succeed(sandbox.command("cp").args([MEMOPS, "memops"])).unwrap();
    let record = |arguments: &[&str]| {
        let mut command = sandbox.command("./memops");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        run(command.args(RECORD).args(arguments)).unwrap()
    };
    assert_eq!(record(&["sh", "-c", "echo old | ./server"]).status, 0);
    assert!(samples_in(&sandbox, "in_old_thread") > 50);
    if fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim() == "2" {
        let refused = record(&["--kernel", "true"]);
        assert!(
            refused.status == 125 && refused.stderr.contains("sudo sysctl kernel.perf_event_paranoid=1"),
            "{refused:?}"
        );
    }
}
