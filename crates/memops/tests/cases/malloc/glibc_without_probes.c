// build: gcc -O2 -g -fno-builtin -pthread
// On a glibc without probes, such as Debian 12's, growth and arenas are inferred, and the report says so.
// record: --mode exact
// record: --mode light
// expect: view("malloc").source == "inferred"
// expect: events("memory_arena_new") == 3 and events("memory_heap_new") == 3 and events("memory_mallopt") == 1
// expect: events("memory_sbrk_less") == 33 and 100 <= events("memory_sbrk_more") <= 105
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t together;

__attribute__((noipa)) void grow_and_shrink(void) {
    void *blocks[100];
    for (int i = 0; i < 100; i++) blocks[i] = malloc(60000);
    for (int i = 100; i--;) free(blocks[i]);
}

static void *worker(void *_) {
    void *block = malloc(2000);
    pthread_barrier_wait(&together);
    free(block);
    return _;
}

int main(void) {
    pthread_t threads[3];
    mallopt(M_TOP_PAD, 0);
    grow_and_shrink();
    pthread_barrier_init(&together, NULL, 3);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    pthread_barrier_init(&together, NULL, 1);
    pthread_create(&threads[0], NULL, worker, NULL);
    pthread_join(threads[0], NULL);
    puts(malloc(1UL << 46) ? "granted" : "refused");
}
