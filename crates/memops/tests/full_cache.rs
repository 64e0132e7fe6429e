//! A program that outgrows the cache of translated code, which a hard limit on address space makes small.

mod common;

use common::process::run;
use common::{MEMOPS, Sandbox};

/// Each version of the function takes hundreds of bytes of the cache. Both threads return through calls from before.
const REWRITES: &str = r#"
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct job { volatile long rounds; } job;
static int ends[2];

__attribute__((noipa)) static long below(int depth, long work(void)) {
    volatile long result = depth ? below(depth - 1, work) : work();
    return result + 1;
}

static long await_end(void) { return read(ends[0], &(char){0}, 1); }
static void *sleeper(void *unused) { return (void *)below(30, await_end); }

static long rewrite(void) {
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 40; i++) memcpy(page + 10 * i, "\x48\xb8\0\0\0\0\0\0\0", 10); // movabs $0, %rax
    page[400] = 0xc3;
    long sum = 0;
    for (long round = 0; round < 60000; round++) {
        *(volatile long *)(page + 392) = job.rounds = round;
        sum += below(2, (void *)page);
    }
    return sum;
}

int main(void) {
    pthread_t thread;
    void *slept;
    if (pipe(ends) || pthread_create(&thread, NULL, sleeper, NULL)) return 1;
    long sum = below(20, rewrite);
    if (write(ends[1], "", 1) != 1 || pthread_join(thread, &slept)) return 1;
    printf("%ld %ld\n", sum, (long)slept);
}
"#;

#[test]
fn a_program_runs_on_when_the_cache_is_emptied() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc -O2 -g -pthread", "rewrites.c", REWRITES);
    let script = r#"ulimit -v 2000000 && exec "$0" record -q -- ./rewrites"#;
    let outcome = run(sandbox.command("sh").args(["-c", script, MEMOPS]).env("MALLOC_ARENA_MAX", "2")).unwrap();
    let sum = 59_999 * 60_000 / 2 + 3 * 60_000 + 21_i64;
    assert_eq!((outcome.status, outcome.stdout), (0, format!("{sum} 32\n")), "{}", outcome.stderr);
    assert_eq!(sandbox.json(&["report", "-C", "job"])["types"][0]["writes"], 60_000);
}
