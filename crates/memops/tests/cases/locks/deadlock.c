// build: gcc -O2 -g -pthread
// build: gcc -O2 -g -pthread -DENDING=SIGKILL
// Two threads take two locks in opposite orders, a third waits behind them, and the program is then ended from outside.
// record: --mode exact
// record: --mode light
// expect: len(view("locks").deadlocks) == 1
// expect: set(w.lock for w in view("locks").deadlocks[0]) == {"account::lock", "audit_lock"}
// expect: all(calls(w, "pay") == calls(w.owners[0], "audit") for w in view("locks").deadlocks[0])
// expect: len(view("locks").open_waits) == 3 and any(w.lock == "thread join" for w in view("locks").open_waits)
// expect: lock("audit_lock").slept == 1 and calls(lock("audit_lock").holders[0], "audit")
// expect: "Deadlock of 2 threads" in text("locks") and "Deadlock" in view("summary").findings[0].text
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "asleep.h"

#ifndef ENDING
#define ENDING SIGTERM
#endif

struct account { long balance; pthread_mutex_t lock; } account;
pthread_mutex_t audit_lock;
static pthread_barrier_t both;
static _Atomic int *tids;

static void *pay(void *unused) {
    pthread_mutex_lock(&account.lock);
    pthread_barrier_wait(&both);
    tids[0] = gettid();
    pthread_mutex_lock(&audit_lock);
    return unused;
}

__attribute__((noinline)) static void audit(void) {
    pthread_mutex_lock(&audit_lock);
    pthread_barrier_wait(&both);
    tids[1] = gettid();
    pthread_mutex_lock(&account.lock);
    account.balance++;
}

static void *join(void *thread) {
    tids[2] = gettid();
    pthread_join(*(pthread_t *)thread, NULL);
    return NULL;
}

int main(void) {
    tids = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int child = fork();
    if (child == 0) {
        pthread_t payer, joiner;
        pthread_barrier_init(&both, NULL, 2);
        pthread_create(&payer, NULL, pay, NULL);
        pthread_create(&joiner, NULL, join, &payer);
        audit();
    }
    for (int i = 0; i < 3; i++) {
        while (!tids[i]) usleep(1000);
        await_sleep(tids[i]);
    }
    kill(child, ENDING);
    wait(NULL);
}
