// build: gcc -O2 -g -fno-builtin
// Two callers reach one allocation through identical frames at identical addresses, and stay two sites.
// record: --mode exact
// record: --mode light
// expect: site("from_left").blocks == 667 and site("from_right").blocks == 333
#include <stdlib.h>

__attribute__((noipa)) static void descend(int depth) {
    if (depth > 0) descend(depth - 1);
    else free(malloc(24));
    __asm__ volatile("");
}

__attribute__((noipa)) static void from_left(void) { descend(20); __asm__ volatile(""); }
__attribute__((noipa)) static void from_right(void) { descend(20); __asm__ volatile(""); }

int main(void) {
    for (int i = 0; i < 1000; i++) i % 3 == 1 ? from_right() : from_left();
}
