// build: gcc -O2 -g -pthread
// Signals and cancellation break off waits without leaving any open, and a join's frees are seen.
// record: --mode exact
// record: --mode light
// expect: lock("busy").acquisitions == 2 and lock("busy").contended == 1 and lock("busy").slept == 4
// expect: sum(w.waits for w in lock("busy").waiters) == 1 and lock("busy").futex_errors.EINTR == 3
// expect: lock("nothing").slept >= 8 and lock("nothing").wait_ns > 0 and view("locks").open_waits == []
// expect: lock("thread join").acquisitions == 9 and view("leaks").leaks == []
#include <semaphore.h>
#include <signal.h>

#include "asleep.h"

enum { CANCELLED = 8 };
pthread_mutex_t busy, guard;
pthread_cond_t nothing;
sem_t handled;
static _Atomic int tid;

static void on_signal(int signal) { sem_post(&handled), (void)signal; }
static void unlock(void *mutex) { pthread_mutex_unlock(mutex); }

static void *contend(void *unused) {
    tid = gettid();
    pthread_mutex_lock(&busy);
    pthread_mutex_unlock(&busy);
    return unused;
}

static void *idle(void *unused) {
    pthread_mutex_lock(&guard);
    pthread_cleanup_push(unlock, &guard);
    tid = gettid();
    pthread_cond_wait(&nothing, &guard);
    pthread_cleanup_pop(1);
    return unused;
}

static pthread_t start_asleep(void *function(void *)) {
    pthread_t thread;
    tid = 0;
    pthread_create(&thread, NULL, function, NULL);
    while (!tid) usleep(1000);
    await_sleep(tid);
    return thread;
}

int main(void) {
    sem_init(&handled, 0, 0);
    signal(SIGUSR1, on_signal);
    pthread_mutex_lock(&busy);
    pthread_t contender = start_asleep(contend), idlers[CANCELLED];
    for (int i = 0; i < 3; i++) pthread_kill(contender, SIGUSR1), sem_wait(&handled), await_sleep(tid);
    pthread_mutex_unlock(&busy);
    pthread_join(contender, NULL);
    // More stacks than the C library keeps for reuse.
    for (int i = 0; i < CANCELLED; i++) idlers[i] = start_asleep(idle);
    for (int i = 0; i < CANCELLED; i++) pthread_cancel(idlers[i]);
    for (int i = 0; i < CANCELLED; i++) pthread_join(idlers[i], NULL);
}
