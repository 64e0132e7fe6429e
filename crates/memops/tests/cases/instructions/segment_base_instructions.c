// build: gcc -O2 -g
// requires: cpu:fsgsbase
// wrgsbase and wrfsbase move the bases with no system call, and accesses through them are counted where they land.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete
// expect-exact: at_offset("through_segments", 8).reads == 100 and at_offset("through_segments", 16).writes == 100
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noipa)) static void through_segments(void) {
    long *block = calloc(4, sizeof *block), *base, saved, value;
    block[1] = 77;
    for (int i = 0; i < 100; i++) {
        __asm__ volatile("wrgsbase %3; rdgsbase %0; mov %%gs:8, %2; rdfsbase %1; wrfsbase %3; mov %2, %%fs:16; wrfsbase %1"
                         : "=&r"(base), "=&r"(saved), "=&r"(value) : "r"(block) : "memory");
        assert(base == block && block[2] == 77);
    }
    free(block);
}

int main(void) {
    through_segments();
    puts("based");
}
