// build: gcc -O2 -g -fno-builtin -mavx512f -mavx512bw
// requires: cpu:avx512bw
// Masked accesses count only their selected lanes; with no lane selected, the address may be anything.
// expect: site("masked_bytes").written_bytes == 5 and site("masked_bytes").read_bytes == 0
// expect: [at_offset("masked_bytes", at).writes for at in (0, 3, 4, 62, 63)] == [1, 1, 0, 0, 1]
// expect: site("masked_operand").read_bytes == 8
// expect: [at_offset("masked_operand", at).reads for at in (3, 4, 7, 8, 59, 60)] == [0, 1, 1, 0, 0, 1]
// expect: site("compressed").written_bytes == 24 and [at_offset("compressed", at).writes for at in (0, 23, 24)] == [1, 1, 0]
// expect: site("broadcast").read_bytes == 4
// expect: site("narrowed").written_bytes == 2 and [at_offset("narrowed", at).writes for at in (0, 1, 2, 15)] == [0, 1, 0, 1]
// expect: site("no_lane").read_bytes == 0 and site("no_lane").written_bytes == 0
#include <stdlib.h>

#define RUN(instruction, mask, address) \
    __asm__ volatile("kmovq %0, %%k1; " instruction : : "r"((unsigned long)(mask)), "r"(address) : "k1", "xmm0", "memory")
#define CASE(name, instruction, mask) \
    __attribute__((noipa)) static void name(void) { RUN(instruction, mask, calloc(1, 128)); }

CASE(masked_bytes, "vmovdqu8 %%zmm0, (%1)%{%%k1%}", 0x800000000000000f)
CASE(masked_operand, "vpaddd (%1), %%zmm0, %%zmm0%{%%k1%}", 0xffff8002)
CASE(compressed, "vpcompressq %%zmm0, (%1)%{%%k1%}", 0xa2)
CASE(broadcast, "vpaddd (%1)%{1to16%}, %%zmm0, %%zmm0%{%%k1%}", 0x0ff0)
CASE(narrowed, "vpmovdb %%zmm0, (%1)%{%%k1%}", 0x8002)
CASE(no_lane, "vmovdqu64 (%1), %%zmm0%{%%k1%}; vmovdqu64 %%zmm0, (%1)%{%%k1%}", 0xff00)

int main(void) {
    masked_bytes(), masked_operand(), compressed(), broadcast(), narrowed(), no_lane();
    RUN("vmovdqu8 (%1), %%zmm0%{%%k1%}", 0, 0x8000000000000000);
}
