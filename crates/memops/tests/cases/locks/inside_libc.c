// build: gcc -O2 -g -pthread
// Waits for a stream's lock and for an arena's. malloc_stats() holds the arena's while it writes to a stream.
// record: --mode exact
// record: --mode light
// expect: lock("malloc arena").kind == "arena" and lock("malloc arena").slept >= 1 and lock("malloc arena").acquisitions is None
// expect: any(calls(w, "allocate") for w in lock("malloc arena").waiters) and any(calls(h, "report") for h in lock("malloc arena").holders)
// expect: [l.kind for l in view("locks").locks if any(calls(w, "print") for w in l.waiters)] == ["mutex"]
#include <malloc.h>

#include "asleep.h"

static _Atomic int tid, reporter_tid, step;
void *volatile kept;

static void *print(void *unused) {
    tid = gettid();
    puts("printed");
    return unused;
}

static void *allocate(void *unused) {
    free(kept = malloc(5000));
    tid = gettid();
    while (step != 2) usleep(1000);
    free(kept = malloc(5000));
    return unused;
}

static void *report(void *unused) {
    reporter_tid = gettid();
    while (step != 1) usleep(1000);
    malloc_stats();
    reporter_tid = 0;
    return unused;
}

int main(void) {
    pthread_t printer, allocator, reporter;
    mallopt(M_ARENA_MAX, 1);
    flockfile(stdout);
    pthread_create(&printer, NULL, print, NULL);
    while (!tid) usleep(1000);
    await_sleep(tid);
    funlockfile(stdout);
    pthread_join(printer, NULL);

    tid = 0;
    pthread_create(&allocator, NULL, allocate, NULL);
    while (!tid) usleep(1000);
    flockfile(stderr);
    pthread_create(&reporter, NULL, report, NULL);
    while (!reporter_tid) usleep(1000);
    step = 1, await_sleep(reporter_tid);
    step = 2, await_sleep(tid);
    funlockfile(stderr);
    pthread_join(reporter, NULL);
    pthread_join(allocator, NULL);
}
