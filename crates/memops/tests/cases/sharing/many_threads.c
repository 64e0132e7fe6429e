// build: gcc -O2 -g -pthread
// 256 threads have a byte each, so that 64 of them share each of four lines.
// expect: [(line.kind, line.members, line.threads, line.instances) for line in view("sharing").lines] == [("false", ["flags"], 64, 4)]
#include <pthread.h>

enum { THREADS = 256 };
static _Alignas(64) volatile char flags[THREADS];
static pthread_barrier_t gate;

static void *work(void *index) {
    pthread_barrier_wait(&gate);
    for (int i = 0; i < 5000; i++) flags[(long)index] = (char)i;
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&gate, NULL, THREADS);
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
