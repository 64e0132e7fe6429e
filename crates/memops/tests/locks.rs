//! Futex totals against strace's.

mod common;

use common::process::succeed;
use std::collections::BTreeMap;

/// One thread, so that every run makes the same calls: each operation directly, and glibc's inline ones.
const PROGRAM: &str = r#"
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>
int word, other, owned;
pthread_mutex_t mutex;
pthread_cond_t condition;
pthread_rwlock_t table;
pthread_once_t once;
static void nothing(void) {}
static void repeat(int times, int *address, int operation, int value, void *fourth, int last) {
    while (times--) syscall(SYS_futex, address, operation, value, fourth, &other, last);
}
int main(void) {
    struct timespec past = {1, 0};
    repeat(3, &word, FUTEX_WAIT, 1, 0, 0);
    repeat(5, &word, FUTEX_WAKE_PRIVATE, 1, 0, 0);
    repeat(7, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &past, 1);
    repeat(2, &word, FUTEX_WAKE_BITSET, 1, 0, 1);
    repeat(4, &word, FUTEX_REQUEUE, 1, 0, 0);
    repeat(6, &word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 0, 0);
    repeat(8, &word, FUTEX_WAKE_OP, 1, 0, 0);
    repeat(9, &owned, FUTEX_LOCK_PI, 0, 0, 0);
    repeat(10, &owned, FUTEX_TRYLOCK_PI, 0, 0, 0);
    repeat(11, &owned, FUTEX_UNLOCK_PI, 0, 0, 0);
    repeat(12, &word, FUTEX_WAIT_REQUEUE_PI, 1, 0, 0);
    repeat(13, &word, FUTEX_CMP_REQUEUE_PI, 1, 0, 0);
    repeat(1, 0, FUTEX_WAIT, 0, 0, 0);
    unsigned long list[] = {1, (unsigned long)&word, 2};
    for (int i = 0; i < 14; i++) syscall(449, list, 1, 0, 0, 0);
    sem_t empty;
    sem_init(&empty, 0, 0);
    pthread_once(&once, nothing);
    for (int i = 0; i < 20; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_timedlock(&mutex, &past);
        pthread_cond_timedwait(&condition, &mutex, &past);
        pthread_mutex_unlock(&mutex);
        pthread_rwlock_rdlock(&table);
        pthread_rwlock_timedwrlock(&table, &past);
        pthread_rwlock_unlock(&table);
        sem_timedwait(&empty, &past);
    }
}
"#;

/// The operation in one of strace's lines, without its flags.
fn operation(line: &str) -> Option<String> {
    if line.starts_with("futex_waitv(") {
        return Some("WAITV".into());
    }
    let name = line.strip_prefix("futex(")?.split_once("FUTEX_")?.1.split([',', '|', ')']).next()?;
    Some(name.trim_end_matches("_PRIVATE").into())
}

#[test]
fn futex_totals_equal_straces() {
    if !common::requirement::available(&["strace"]) {
        return;
    }
    let sandbox = common::Sandbox::new();
    sandbox.compile("cc -O2 -g -pthread", "calls.c", PROGRAM);
    let trace = succeed(sandbox.command("strace").args(["-o", "/dev/stdout", "./calls"])).unwrap();
    let mut expected = BTreeMap::<String, u64>::new();
    trace.lines().filter_map(operation).for_each(|name| *expected.entry(name).or_default() += 1);
    assert_eq!(expected.len(), 13, "{trace}");
    for mode in ["exact", "light"] {
        assert_eq!(sandbox.memops(&["record", "--mode", mode, "--", "./calls"]).status, 0);
        let mut found = BTreeMap::<String, u64>::new();
        for lock in sandbox.json(&["report", "locks"])["locks"].as_array().unwrap() {
            for (name, count) in lock["futex_ops"].as_object().unwrap() {
                *found.entry(name.clone()).or_default() += count.as_u64().unwrap();
            }
        }
        assert_eq!(found, expected, "{mode}");
    }
}
