// build: gcc -O2 -g
// build: clang -O0 -g
// build: g++ -O2 -g -x c++
// Blocks that a pool declares are heap blocks, inside a block from malloc.
// record: --mode exact
// record: --mode light
// expect: site("take_slot").blocks == 30 and site("take_slot").bytes == 30 * 32 and site("take_slot").end_bytes == 10 * 32
// expect: not warned("free")
// expect-exact: site("take_slot").written_bytes == 30 * 8 and at_offset("take_slot", 8).writes == 30
#include <memops.h>
#include <stdlib.h>

char *slab;

__attribute__((noinline)) char *take_slot(int index) {
    char *slot = slab + 32 * index;
    MEMOPS_POOL_ALLOC(slot, 32);
    return slot;
}

int main(void) {
    slab = (char *)malloc(10 * 32);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 10; i++) *(volatile long *)(take_slot(i) + 8) = i;
        for (int i = 0; i < 10 && round < 2; i++) MEMOPS_POOL_FREE(slab + 32 * i);
    }
}
