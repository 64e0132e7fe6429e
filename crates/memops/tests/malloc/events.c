// Fires most of glibc's malloc probes, the same number of times in every run.
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

enum { BLOCKS = 75, LARGE = 2000000 };
static void *blocks[BLOCKS];
static volatile size_t too_much = 1UL << 46;

// In a thread, this needs three heaps.
static void *grow_and_shrink(void *unused) {
    for (int i = 0; i < BLOCKS; i++) blocks[i] = malloc(LARGE);
    for (int i = BLOCKS; i--;) free(blocks[i]);
    return unused;
}

static void *allocate_once(void *unused) {
    free(malloc(2000));
    return unused;
}

static void in_thread(void *(*work)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

int main(void) {
    void *block = malloc(1 << 20);
    free(block);
    mallopt(M_TOP_PAD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 21);
    mallopt(M_MMAP_THRESHOLD, 1 << 22);
    mallopt(M_MXFAST, 64);
    mallopt(M_ARENA_MAX, 2);
    grow_and_shrink(NULL);
    in_thread(grow_and_shrink);
    in_thread(allocate_once);
    block = malloc(100);
    return malloc(too_much) || calloc(too_much, 1) || realloc(block, too_much) || memalign(64, too_much);
}
