// build: gcc -O2 -g
// build: gcc -O2 -g -no-pie -fno-pie
// One untyped instruction touches a global and a local. Only the address in its register tells them apart.
// record: --mode sample --timer
// expect: member("totals", "misses").samples > 50 and member("totals", "hits").samples == 0
// expect: view("types").coverage.stack > 50
#include "burn.h"

struct totals { long hits, misses; } totals;

void bump(void *counter, long times);
__asm__(".text\n.type bump, @function\nbump: lock incq (%rdi)\n dec %rsi\n jnz bump\n ret\n.size bump, . - bump");

int main(void) {
    long local = 0;
    FOR_MILLISECONDS(250) bump(&totals.misses, 100000);
    FOR_MILLISECONDS(250) bump(&local, 100000);
}
