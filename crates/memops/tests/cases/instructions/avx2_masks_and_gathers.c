// build: gcc -O2 -g -fno-builtin -mavx2
// requires: cpu:avx2
// Where the mask is a vector, the top bit of each lane selects it.
// expect: site("masked_load").read_bytes == 8 and [at_offset("masked_load", at).reads for at in (0, 4, 8, 28)] == [0, 1, 0, 1]
// expect: site("gather").read_bytes == 8 and [at_offset("gather", at).reads for at in (0, 40, 43, 44)] == [0, 2, 2, 0]
// expect: site("byte_store").written_bytes == 4 and [at_offset("byte_store", at).writes for at in (3, 4, 7, 8)] == [0, 1, 1, 0]
#include <stdlib.h>

static const int mask[8] = {1, -1, 0, 0, 0, 0, 0x7fffffff, -1}, indices[8] = {0, 10, 1 << 30, 0, 0, 0, 0, 10};

#define CASE(name, instruction)                                                              \
    __attribute__((noipa)) static void name(void) {                                          \
        __asm__ volatile("vmovdqu %0, %%ymm1; vmovdqu %1, %%ymm2; " instruction              \
                         : : "m"(mask), "m"(indices), "D"(calloc(1, 64)) : "xmm0", "xmm1", "xmm2", "memory"); \
    }

CASE(masked_load, "vpmaskmovd (%2), %%ymm1, %%ymm0")
CASE(gather, "vpgatherdd %%ymm1, (%2,%%ymm2,4), %%ymm0")
CASE(byte_store, "vmaskmovdqu %%xmm1, %%xmm0")

int main(void) { masked_load(), gather(), byte_store(); }
