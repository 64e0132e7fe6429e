// build: gcc -O2 -g -pthread
// Translated code counts tight loops by itself. Counts stay exact under contention and nesting, and a long hold that
// follows through the same wrapper is its own stack's.
// record: --mode exact
// record: --mode light
// expect: lock("outer").acquisitions == 600000 and lock("inner").acquisitions == 600000
// expect: lock("wrapped").acquisitions == 100002 and lock("wrapped").contended == 1
// expect: calls(lock("wrapped").holders[0], "linger") and calls(lock("wrapped").waiters[0], "contend")
// expect: lock("checked").acquisitions == 5000 and view("locks").open_waits == []
#include "asleep.h"

pthread_mutex_t outer, wrapped, checked;
pthread_rwlock_t inner;
static long total;
static _Atomic int tid;

static void *nest(void *unused) {
    for (int i = 0; i < 200000; i++) {
        pthread_mutex_lock(&outer);
        pthread_rwlock_wrlock(&inner);
        total++;
        pthread_mutex_unlock(&outer);
        pthread_rwlock_unlock(&inner);
    }
    return unused;
}

__attribute__((noipa)) void enter(void) { pthread_mutex_lock(&wrapped), total++; }
__attribute__((noipa)) void hurry(void) { enter(), pthread_mutex_unlock(&wrapped), total++; }
__attribute__((noipa)) void linger(void) { enter(), total++; }

static void *contend(void *unused) {
    tid = gettid();
    hurry();
    return unused;
}

int main(void) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, nest, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);

    for (int i = 0; i < 100000; i++) hurry();
    linger();
    pthread_create(threads, NULL, contend, NULL);
    while (!tid) usleep(1000);
    await_sleep(tid);
    pthread_mutex_unlock(&wrapped);
    pthread_join(threads[0], NULL);

    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&checked, &kind);
    for (int i = 0; i < 5000; i++) {
        pthread_mutex_lock(&checked);
        total += pthread_mutex_lock(&checked);
        pthread_mutex_unlock(&checked);
    }
    printf("%ld\n", total);
}
