// build: gcc -O1 -g -fno-toplevel-reorder
// build: gcc -O2 -g -fno-pie -no-pie
// build: clang -O3 -g
// An index with a constant folded into it starts in a neighbouring table, whose pointers have another type.
// expect: member("before", "second").reads == 0 and member("after", "second").reads == 0
// expect: member("wanted", "second").reads == 37 and member("lone", "second").reads == 1
// expect: member("before", "third").reads == 0 and member("after", "third").reads == 0
#include <stdio.h>
#include <sys/mman.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noinline))

struct before { long first, second, third; } *befores[300];
struct wanted { long first, second, third; } *wanteds[37];
struct lone { long first, second, third; } *lones[1];
struct after { long first, second, third; } *afters[300];

APART long from_fourteen(long end) {
    long sum = 0;
    for (long i = 14; i < end; i++) sum += ONCE(wanteds[i - 14]->second) + i % 16;
    return sum;
}
APART long by_letter(long letter) { return ONCE(wanteds[letter - 'a']->third); }
APART static long unrolled(struct lone **all, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++) sum += ONCE(all[i]->second);
    return sum;
}

int main(int argc, char **argv) {
    char *pool = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    befores[0] = (void *)pool, afters[0] = (void *)(pool + 4096), lones[0] = (void *)(pool + 8192);
    for (int i = 0; i < 37; i++) wanteds[i] = (void *)(pool + 16384 + 32 * i);
    long total = ONCE(befores[0]->first) + ONCE(afters[0]->first) + from_fourteen(50 + argc);
    printf("%ld\n", total + by_letter('a' + argc) + unrolled(lones, argc));
}
