// build: gcc -O2 -g
// build: gcc -O2 -g -DPOOL
// status: 132
// Each line of a sweep misses once in each level that it overflows, up to the last before a fatal signal. With a pool's
// block alive, misses take the agent's general path.
// expect: member("line", "first").l1_misses == 3 * 4099 and member("line", "first").ll_misses == 4099
// expect: member("line", "second").reads == 3 * 4099 and member("line", "second").l1_misses == 0
#include <memops.h>

struct line { _Alignas(64) volatile long first; volatile long second; } lines[4099];

int main(void) {
#ifdef POOL
    static long pool[4];
    MEMOPS_POOL_ALLOC(pool, sizeof pool);
#endif
    for (int round = 0; round < 3; round++)
        for (int i = 0; i < 4099; i++) (void)lines[i].first, (void)lines[i].second;
    __builtin_trap();
}
