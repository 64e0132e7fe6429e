// build: gcc -O2 -g
// record: --mode exact
// record: --mode exact --no-cache-model
// record: --mode light
// A pointer with a high bit set faults, in hot code too, and is no access to the object at its low bits.
// expect-exact: member("large", "items").reads == 3 * 5000 and member("small", "item").reads == 2 * 5000
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct large { volatile long items[40000]; };
struct small { long other; volatile long item; };
static sigjmp_buf back;
static volatile int faults;

static void on_fault(int signal) {
    faults++;
    siglongjmp(back, 1);
}

#define READER(name, type, member) \
    __attribute__((noipa)) static long name(struct type *object, long i) { return object->member; }
READER(among_large, large, items[i])
READER(in_one_large, large, items[i])
READER(at_one_item, large, items[2000])
READER(among_small, small, item)
READER(in_one_small, small, item)

#define RUN(reader, objects, mask) \
    for (long i = 0; i < 5000; i++) reader(objects[i & mask], 1000 + i); \
    for (volatile int bit = 47; bit < 64; bit++) \
        if (!sigsetjmp(back, 1)) reader((void *)((uintptr_t)objects[0] | 1ul << bit), 2200)

int main(void) {
    struct large *large[] = {calloc(1, sizeof **large), calloc(1, sizeof **large)};
    struct small *small[] = {calloc(1, sizeof **small), calloc(1, sizeof **small)};
    signal(SIGSEGV, on_fault);
    signal(SIGBUS, on_fault);
    RUN(among_large, large, 1);
    RUN(in_one_large, large, 0);
    RUN(at_one_item, large, 0);
    RUN(among_small, small, 1);
    RUN(in_one_small, small, 0);
    printf("%d faults\n", faults);
}
