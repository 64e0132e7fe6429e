// build: gcc -O2 -g
// record: --mode exact
// record: --no-cache-model
// An instruction that changes its stride, or moves between large and small blocks, keeps exact counts.
// expect: member("row", "a").writes == 50 * 2000 and member("row", "b").writes == 1000 and member("row", "c").writes == 0
// expect: site("large").written_bytes == 8 * 4 * 200000 and site("small").written_bytes == 8 * 4 * 300000
#include <stdlib.h>

struct row { long a, b, c; } rows[2000];

#define SITE(name, bytes) __attribute__((noipa)) static long *name(void) { long *volatile block = malloc(bytes); return block; }
SITE(small, 64) SITE(large, 9000)

__attribute__((noipa)) static void set_a(struct row *row) { row->a = 1; }
__attribute__((noipa)) static void set_b(struct row *row) { row->b = 1; }
__attribute__((noipa)) static void visit(long **blocks, int times) {
    while (times--) ((volatile long *)blocks[times % 4])[times % 8] = times;
}

int main(void) {
    for (int step = 50; step > 0; step--)
        for (int first = 0; first < step; first++)
            for (int i = first; i < 2000; i += step) set_a(&rows[i]);
    for (int i = 1999; i > 0; i -= 2) set_b(&rows[i]);
    long *smalls[4], *larges[4];
    for (int i = 0; i < 4; i++) smalls[i] = small(), larges[i] = large();
    for (int round = 0; round < 4; round++) visit(larges, 200000), visit(smalls, 300000);
    for (int i = 0; i < 4; i++) free(smalls[i]), free(larges[i]);
}
