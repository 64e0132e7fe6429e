// build: gcc -O2 -g -fno-builtin -mavx512f
// requires: cpu:avx512f
// Each selected lane of a gather or scatter is one access to its member; the other lanes hold wild indices.
// expect: member("particle", "mass").reads == 12 * 100 and member("particle", "mass").writes == 0
// expect: member("particle", "speed").writes == 12 * 100 and member("particle", "speed").reads == 0
// expect: member("particle", "id").writes == 16 and member("particle", "id").reads == 0
// expect: member("particle", "spare").reads == 0 and member("particle", "spare").writes == 0
#include <immintrin.h>
#include <stdlib.h>

struct particle { volatile int id; int mass, speed, spare; };

__attribute__((noipa)) static void number(struct particle *particles) {
    for (int i = 0; i < 16; i++) particles[i].id = i;
}

// The indices are signed, and count ints from the middle particle.
__attribute__((noipa)) static void push(struct particle *particles, __mmask16 lanes) {
    __m512i indices = _mm512_setr_epi32(-32, -28, -24, 1 << 30, -16, -12, -8, -(1 << 30), 0, 4, 8, 1 << 29, 16, 20, 24, 1 << 28);
    __m512i masses = _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), lanes, indices, &particles[8].mass, 4);
    _mm512_mask_i32scatter_epi32(&particles[8].speed, lanes, indices, masses, 4);
}

int main(void) {
    struct particle *particles = calloc(16, sizeof *particles);
    number(particles);
    for (int i = 0; i < 100; i++) push(particles, 0x7777);
    free(particles);
}
