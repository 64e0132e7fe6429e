// build: gcc -O2 -g -pthread
// build: clang -O2 -g -pthread -static
// Each kind of lock makes one thread wait once, behind hold(). Tries that fail and waits that time out acquire nothing.
// record: --mode exact
// record: --mode light
// expect: all(lock(n).kind == "mutex" and lock(n).contended == 1 for n in ["all::plain", "all::robust", "all::spin", "all::c11"])
// expect: all(calls(lock(n).holders[0], "hold") for n in ["all::plain", "all::robust", "all::spin", "all::c11", "all::table"])
// expect: lock("all::plain").acquisitions == 2 and lock("all::plain").failed_trylocks == 3 and lock("all::plain").timeouts == 1
// expect: lock("all::plain").slept == 2 and lock("all::plain").futex_errors.ETIMEDOUT == 1
// expect: lock("all::spin").futex_waits == 0 and lock("all::spin").wait_ns > 0
// expect: lock("all::table").kind == "rwlock" and lock("all::table").acquisitions == 2 and lock("all::table").slept == 1
// expect: lock("all::recursive").acquisitions == 3 and sum(h.holds for h in lock("all::recursive").holds) == 1
// expect: lock("all::tokens").kind == "semaphore" and lock("all::tokens").idle and lock("all::tokens").hold_ns is None
// expect: lock("all::tokens").failed_trylocks == 1 and calls(lock("all::tokens").wakers[0], "main")
// expect: lock("all::start").kind == "barrier" and lock("all::start").acquisitions == 2 and lock("all::start").idle
// expect: lock("all::never").timeouts == 1 and lock("all::never").acquisitions == 0 and lock("all::guard").acquisitions == 2
// expect: lock("thread join").kind == "join" and lock("thread join").acquisitions == 1
// expect: lock("all::robust").wait_percentiles.p50_ns == lock("all::robust").wait_ns
// expect: any(w.lock == "all::robust" and w.woken_by == w.pid and w.tid != w.pid for w in view("locks").waits)
// expect: view("locks").open_waits == [] and view("locks").deadlocks == []
// expect-exact: "inflates" in text("locks") and member("all", "spin").writes >= 4
// expect-light: "inflates" not in text("locks")
#include <semaphore.h>
#include <threads.h>

#include "asleep.h"

static struct all {
    pthread_mutex_t plain, robust, recursive, guard;
    pthread_spinlock_t spin;
    mtx_t c11;
    pthread_rwlock_t table;
    sem_t tokens;
    pthread_barrier_t start;
    pthread_cond_t never;
} all;
static _Atomic int step, contender;

static struct timespec soon(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long later = now.tv_nsec + 100000000;
    return (struct timespec){now.tv_sec + later / 1000000000, later % 1000000000};
}

__attribute__((noinline)) static void hold(void) {
    pthread_mutex_lock(&all.plain);
    pthread_mutex_lock(&all.robust);
    mtx_lock(&all.c11);
    pthread_rwlock_wrlock(&all.table);
    pthread_spin_lock(&all.spin);
    step = 0;
}

static void *contend(void *unused) {
    contender = gettid();
    for (int i = 0; i < 3; i++) pthread_mutex_trylock(&all.plain);
    struct timespec deadline = soon();
    pthread_mutex_timedlock(&all.plain, &deadline);
    step = 1, pthread_mutex_lock(&all.plain), pthread_mutex_unlock(&all.plain);
    step = 2, pthread_mutex_lock(&all.robust), pthread_mutex_unlock(&all.robust);
    step = 3, mtx_lock(&all.c11), mtx_unlock(&all.c11);
    step = 4, pthread_rwlock_rdlock(&all.table), pthread_rwlock_unlock(&all.table);
    sem_trywait(&all.tokens);
    step = 5, sem_wait(&all.tokens);
    pthread_spin_lock(&all.spin), pthread_spin_unlock(&all.spin);
    pthread_barrier_wait(&all.start);
    return unused;
}

static void reach(int wanted) {
    while (step != wanted) usleep(1000);
    await_sleep(contender);
}

int main(void) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&all.recursive, &kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&all.robust, &kind);
    pthread_spin_init(&all.spin, 0);
    mtx_init(&all.c11, mtx_plain);
    sem_init(&all.tokens, 0, 0);
    pthread_barrier_init(&all.start, NULL, 2);

    hold();
    pthread_t thread;
    pthread_create(&thread, NULL, contend, NULL);
    reach(1), pthread_mutex_unlock(&all.plain);
    reach(2), pthread_mutex_unlock(&all.robust);
    reach(3), mtx_unlock(&all.c11);
    reach(4), pthread_rwlock_unlock(&all.table);
    reach(5), sem_post(&all.tokens);
    // A spinning thread lowers glibc's word below zero.
    while (all.spin == 0) usleep(1000);
    pthread_spin_unlock(&all.spin);
    pthread_barrier_wait(&all.start);
    pthread_join(thread, NULL);

    for (int i = 0; i < 3; i++) pthread_mutex_lock(&all.recursive);
    for (int i = 0; i < 3; i++) pthread_mutex_unlock(&all.recursive);
    struct timespec past = {1, 0};
    pthread_mutex_lock(&all.guard);
    pthread_cond_timedwait(&all.never, &all.guard, &past);
    pthread_mutex_unlock(&all.guard);
}
