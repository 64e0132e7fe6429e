// build: gcc -O2 -g -pthread
// build: gcc -O2 -g -pthread -DTHREADED
// record: --mode exact
// record: --no-cache-model
// One instruction stays on an address while the object there changes. Each count goes to the object of its time.
// expect: site("first_small").written_bytes == 8 * 3000 * 20 and site("second_small").written_bytes == 8 * 5000 * 20
// expect: site("first_large").written_bytes == 8 * 3000 * 20 and site("second_large").written_bytes == 8 * 5000 * 20
// expect: site("pool").written_bytes == 8 * 3000 * 2 and site("from_pool").written_bytes == 8 * 5000
#include <assert.h>
#include <memops.h>
#include <pthread.h>
#include <stdlib.h>

#define SITE(name, bytes) __attribute__((noipa)) static long *name(void) { long *volatile block = malloc(bytes); return block; }
SITE(first_small, 64) SITE(second_small, 64) SITE(first_large, 40000) SITE(second_large, 40000) SITE(pool, 40000)

__attribute__((noipa)) static void from_pool(long *place) { MEMOPS_POOL_ALLOC(place, 800); }
__attribute__((noipa)) static void same(volatile long *block, int times) { while (times--) block[1] = times; }
__attribute__((noipa)) static void walk(volatile long *block, int times) { while (times--) block[times % 100] = times; }
static void *nothing(void *unused) { return unused; }

static void alternate(long *first(void), long *second(void), void touch(volatile long *, int)) {
    for (int round = 0; round < 20; round++) {
        long *block = first(), *address = block;
        touch(block, 3000);
        free(block);
        block = second();
        assert(block == address);
        touch(block, 5000);
        free(block);
    }
}

int main(void) {
#ifdef THREADED
    pthread_t thread;
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
#endif
    alternate(first_small, second_small, same);
    alternate(first_large, second_large, walk);
    long *block = pool();
    walk(block, 3000);
    from_pool(block);
    walk(block, 5000);
    MEMOPS_POOL_FREE(block);
    walk(block, 3000);
    free(block);
}
