// build: gcc -O2 -g -pthread
// 500 threads are alive at once, and the process exits while they all wait.
// expect: view("summary").complete and member("worker", "arrived").writes == 500
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 500 };
struct worker { pthread_t thread; volatile long arrived; } workers[THREADS];
static pthread_barrier_t all;

static void *arrive(void *argument) {
    struct worker *worker = argument;
    worker->arrived = 1;
    pthread_barrier_wait(&all);
    for (;;) pause();
}

int main(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&all, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) assert(pthread_create(&workers[i].thread, &small, arrive, &workers[i]) == 0);
    pthread_barrier_wait(&all);
    puts("arrived");
}
