// build: gcc -O2 -g
// build: gcc -O2 -g -DPOOL
// record: --mode exact
// record: --mode exact --no-cache-model
// Three accesses through one register are hot in one object. They then reach two objects, or an object between two
// parts of another, and each object gets its own.
// expect: at_offset("make_whole", 0).reads == 5000 and at_offset("make_whole", 16).reads == 5000
// expect: at_offset("make_inner", 0).reads == 700
#include <memops.h>
#include <stdlib.h>

__attribute__((noinline)) static void read_three(const volatile long *words) { (void)words[0], (void)words[2], (void)words[4]; }

__attribute__((noinline)) static long *make_whole(void) {
    long *volatile made = aligned_alloc(64, 64);
    return made;
}

/// Returns the address two words before a block.
__attribute__((noinline)) static long *make_inner(long *outer) {
#ifdef POOL
    MEMOPS_POOL_ALLOC(outer + 2, 8);
    return outer;
#else
    long *volatile made = malloc(8);
    return made - 2;
#endif
}

int main(void) {
    long *whole = make_whole(), *outer = aligned_alloc(64, 64);
    for (int i = 0; i < 10000; i++) read_three(i % 2 ? whole : outer);
    long *around = make_inner(outer);
    for (int i = 0; i < 700; i++) read_three(around);
}
