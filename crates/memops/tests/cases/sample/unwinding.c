// build: gcc -O2 -g -fomit-frame-pointer -pthread
// build: gcc -O2 -g -fomit-frame-pointer -fno-asynchronous-unwind-tables -pthread
// Stacks pass through libc, a signal frame, a realigned frame and recursion, in a thread of a forked child.
// record: --mode sample --timer
// expect: any(f.function == "spin" and f.self > 100 for f in view("cpu").functions)
// expect: len([f for f in view("cpu").functions if f.function in ("handler", "compare", "descend", "worker") and f.total > 0.8 * view("cpu").samples]) == 4
// expect: all(f.total <= view("cpu").samples for f in view("cpu").functions)
// expect: any(n.function == "handler" and n.depth == 1 for n in view("cpu", "--tree", "callers", "--filter", "spin").tree)
#include "burn.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static void spin(void) {
    for (long i = 0; i < 1000000; i++) sink += i;
}

static void handler(int signal) {
    _Alignas(64) volatile char aligned[64];
    volatile char sized[signal];
    aligned[0] = sized[0] = 0;
    FOR_MILLISECONDS(400) spin();
    sink += aligned[0];
}

static int compare(const void *a, const void *b) {
    raise(SIGUSR1);
    return a < b;
}

__attribute__((noipa)) static void descend(int depth) {
    int pair[2] = {0, 0};
    if (depth) descend(depth - 1);
    else qsort(pair, 2, sizeof *pair, compare);
    sink++;
}

static void *worker(void *unused) {
    descend(20);
    return unused;
}

int main(void) {
    signal(SIGUSR1, handler);
    if (fork()) return wait(NULL) < 0;
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}
