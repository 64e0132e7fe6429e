// build: gcc -O2 -g -fno-builtin
// A large block has a histogram on request. A request for what is no block is a warning with its stack.
// expect: at_offset("table", 70000).writes == 9 and at_offset("table", 70001).writes == 0
// expect: warned("ask_about_nothing") and warned("give_back_nothing")
#include <memops.h>
#include <stdlib.h>

__attribute__((noipa)) static void table(void) {
    volatile char *block = malloc(100000);
    MEMOPS_HISTOGRAM(block, 100000);
    for (int i = 0; i < 9; i++) block[70000] = i;
    free((void *)block);
}

__attribute__((noipa)) static void ask_about_nothing(void) { MEMOPS_HISTOGRAM(64, 100); }
__attribute__((noipa)) static void give_back_nothing(void) { MEMOPS_POOL_FREE(64); }

int main(void) { ask_about_nothing(), give_back_nothing(), table(); }
