//! `memops snapshot`, on a program that loses a block for each line that it reads.

mod common;

use common::{MEMOPS, Sandbox};
use serde_json::Value;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

/// One thread is busy in the allocator and one waits in a call that a stop interrupts. Either would end the program if
/// it were disturbed.
const SERVER: &str = r#"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static void *churn(void *unused) {
    void **table = calloc(50, sizeof *table);
    for (unsigned turn = 0;; turn++) {
        free(table[turn % 50]);
        table[turn % 50] = calloc(1, 24);
        if (!(table = realloc(table, 400 + turn % 2 * 3000))) exit(7);
    }
}

static void *await_nothing(void *unused) {
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    exit(8);
}

__attribute__((noipa)) static void lose(void) { *(volatile char *)malloc(1000) = 0; }

int main(void) {
    if (fork() == 0) return lose(), 0;
    wait(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    pthread_create(&thread, NULL, await_nothing, NULL);
    char line[16];
    do {
        lose();
        printf("%d\n", getpid());
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return 3;
}
"#;

/// Closing its input, as dropping this does, ends the program.
struct Server {
    recorder: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Server {
    fn start(sandbox: &Sandbox, mode: &str) -> Self {
        sandbox.compile("gcc -O1 -g -fno-builtin -pthread", "server.c", SERVER);
        let mut command = sandbox.command(MEMOPS);
        command.args(["record", "-q", "--mode", mode, "./server"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut recorder = command.spawn().unwrap();
        Self { output: BufReader::new(recorder.stdout.take().unwrap()).lines(), recorder }
    }

    /// Waits until the program has lost its next block, and gives its id.
    fn pid(&mut self) -> String {
        self.output.next().unwrap().unwrap()
    }
}

fn snapshot(sandbox: &Sandbox, pid: &str) -> Vec<u64> {
    let outcome = sandbox.memops(&["snapshot", pid, "-o", "now.data"]);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    lost(sandbox, "now.data")
}

/// The bytes of each leak, all of which are definite.
fn lost(sandbox: &Sandbox, recording: &str) -> Vec<u64> {
    let view = sandbox.json(&["report", "leaks", "-i", recording]);
    let bytes = |leak: &Value| {
        assert_eq!(leak["kind"], "definite", "{leak}");
        leak["bytes"].as_u64().unwrap()
    };
    view["leaks"].as_array().unwrap().iter().map(bytes).collect()
}

#[test]
fn snapshots_show_the_leaks_so_far_and_the_program_goes_on() {
    for mode in ["light", "exact"] {
        let sandbox = Sandbox::new();
        let mut server = Server::start(&sandbox, mode);
        for losses in 1..=3 {
            assert_eq!(snapshot(&sandbox, &server.pid()), [losses * 1000]);
            writeln!(server.recorder.stdin.as_ref().unwrap()).unwrap();
        }
        server.pid();
        assert_eq!(server.recorder.wait().unwrap().code(), Some(3));
        assert_eq!(lost(&sandbox, "memops.data"), [4000, 1000]);
    }
}

#[test]
fn the_recorders_id_gives_the_ended_processes_too() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, "light");
    server.pid();
    assert_eq!(snapshot(&sandbox, &server.recorder.id().to_string()), [1000, 1000]);
    let summary = sandbox.json(&["report", "-i", "now.data"]);
    let statuses: Vec<_> = summary["processes"].as_array().unwrap().iter().map(|it| it["status"].as_u64()).collect();
    assert_eq!(statuses, [None, Some(0)]);
    assert_eq!(server.recorder.wait().unwrap().code(), Some(3));
}

#[test]
fn a_process_that_is_not_recorded_is_an_error() {
    let sandbox = Sandbox::new();
    let errors = [(std::process::id(), "is not running under `memops record`"), (u32::MAX, "there is no process")];
    for (pid, error) in errors {
        let outcome = sandbox.memops(&["snapshot", &pid.to_string(), "-o", "now.data"]);
        assert!(outcome.status == 2 && outcome.stderr.contains(error), "{outcome:?}");
        assert!(!sandbox.path("now.data").exists());
    }
}
