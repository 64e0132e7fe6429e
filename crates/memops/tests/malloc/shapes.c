// Leaves the heap in the shape that the first argument names. With a second argument, it prints its resident bytes
// before and after malloc_trim.
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3 };
static pthread_barrier_t together;
static void *volatile kept;

// Frees all but each `spared`th of blocks with sizes from `least` up to `least + spread`.
static void churn(int count, size_t least, size_t spread, int spared) {
    void **blocks = malloc(count * sizeof *blocks);
    unsigned seed = 1;
    for (int i = 0; i < count; i++) {
        size_t size = least + rand_r(&seed) % spread;
        blocks[i] = memset(malloc(size), 1, size);
    }
    for (int i = 0; i < count; i++)
        if (rand_r(&seed) % spared) free(blocks[i]);
    kept = blocks;
}

static void *worker(void *count) {
    churn((long)count, 2000, 30000, 10);
    pthread_barrier_wait(&together);
    return NULL;
}

static long resident(void) {
    static char text[4096];
    int file = open("/proc/self/smaps_rollup", O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0) exit(1);
    close(file);
    return atol(strstr(text, "Rss:") + 4) << 10;
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "mixed")) churn(20000, 100, 4000, 12);
    if (!strcmp(argv[1], "fast_bins")) churn(300000, 60, 60, 100);
    if (!strcmp(argv[1], "sparse")) {
        // Blocks that are mostly untouched, or only read, and memory from sbrk in the middle of the heap.
        churn(2000, 5000, 10000, 10);
        memset(sbrk(4 << 20), 1, 4 << 20);
        churn(2000, 5000, 10000, 10);
        volatile char *large = kept = calloc(1, 100 << 20);
        for (int i = 0; i < 40 << 20; i += 4096) (void)large[i];
        memset((char *)large + (50 << 20), 1, 8 << 20);
    }
    if (!strcmp(argv[1], "arenas")) {
        pthread_t threads[THREADS];
        pthread_barrier_init(&together, NULL, THREADS);
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, worker, (void *)(i ? 500L : 5000L));
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    }
    if (argc > 2) {
        long before = resident();
        malloc_trim(0);
        long after = resident();
        printf("%ld %ld\n", before, after);
    }
}
