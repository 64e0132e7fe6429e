// build: clang -O2 -g
// build: clang -O1 -g
// clang keeps the address of `a[i]` and takes whole turns off it. The array is the one as long as a turn.
// expect: member("ring", "near").reads == 1000 and member("ring", "wide").reads == 1000
// expect: member("ring", "after").reads == 0
// expect: member("pair", "left").writes == 1000 and member("pair", "right").writes == 0
// A first index of several turns starts in another array.
// expect: member("pair", "right").reads == 0 and member("pair", "gap").reads == 0
#include <stdio.h>
#include <sys/mman.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noinline))

struct ring { long id; long near[19]; long after[2]; int wide[20]; };
struct pair { long left[6], gap[7], right[6]; };

APART long walk(struct ring *rings, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) sum += ONCE(rings[i].near[(i + 17) % 19]) + ONCE(rings[i].wide[(i + 2) % 20]);
    return sum;
}
APART void fill(struct pair *pair, long count) {
    for (long i = 0; i < count; i++) ONCE(pair->left[(i + 1) % 6]) = i;
}
APART long from_far(struct pair *pair, long count) {
    long sum = 0;
    for (long i = 14; i < count; i++) sum += ONCE(pair->left[i % 6]);
    return sum;
}

static void *map(void) { return mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int main(int argc, char **argv) {
    fill(map(), 999 + argc);
    printf("%ld\n", walk(map(), 999 + argc) + from_far(map(), 999 + argc));
}
