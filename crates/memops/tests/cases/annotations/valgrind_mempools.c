// build: gcc -O2 -g
// requires: header:valgrind/valgrind.h
// A pool's blocks end one by one, by a trim, or with the pool, even after it has moved.
// record: --mode exact
// record: --mode light
// expect: site("one_freed").blocks == 4 and site("one_freed").end_bytes == 3 * 64
// expect: site("trimmed").blocks == 4 and site("trimmed").end_bytes == 2 * 64
// expect: site("moved_and_destroyed").blocks == 4 and site("moved_and_destroyed").end_bytes == 0
// expect: site("changed").end_bytes == 3 * 64 and not warned("changed")
#include <valgrind/valgrind.h>

static _Alignas(16) char pools[5][1024];

static void fill(char *pool) {
    VALGRIND_CREATE_MEMPOOL(pool, 0, 0);
    for (int i = 0; i < 4; i++) VALGRIND_MEMPOOL_ALLOC(pool, pool + 64 * i, 64);
}

__attribute__((noipa)) static void one_freed(char *pool) {
    fill(pool);
    VALGRIND_MEMPOOL_FREE(pool, pool + 64);
}

__attribute__((noipa)) static void trimmed(char *pool) {
    fill(pool);
    VALGRIND_MEMPOOL_TRIM(pool, pool + 64, 128);
}

__attribute__((noipa)) static void changed(char *pool) {
    fill(pool);
    VALGRIND_MEMPOOL_CHANGE(pool, pool + 64, pool + 512, 64);
    VALGRIND_MEMPOOL_FREE(pool, pool + 512);
}

__attribute__((noipa)) static void moved_and_destroyed(char *pool, char *anchor) {
    fill(pool);
    VALGRIND_MOVE_MEMPOOL(pool, anchor);
    VALGRIND_DESTROY_MEMPOOL(anchor);
}

int main(void) { one_freed(pools[0]), trimmed(pools[1]), changed(pools[2]), moved_and_destroyed(pools[3], pools[4]); }
