// build: gcc -O2 -g0
// requires: header:valgrind/valgrind.h
// With no debug info, a 2 KB block has a histogram unasked, and a 1 MB block has one on Valgrind's request.
// expect: at_offset("small_table", 1500).reads == 70000 and at_offset("small_table", 1508).reads == 0
// expect: at_offset("huge_table", 999000).writes == 300 and at_offset("huge_table", 999001).writes == 0
// expect: site("small_table").read_bytes == 280000 and site("huge_table").written_bytes == 300
#include <stdio.h>
#include <stdlib.h>
#include <valgrind/valgrind.h>

// What DHAT_HISTOGRAM_MEMORY(block) sends, from Valgrind 3.21 on.
#define HISTOGRAM_REQUEST(block) VALGRIND_DO_CLIENT_REQUEST_STMT(0x44480001, block, 0, 0, 0, 0)

__attribute__((noipa)) long small_table(void) {
    volatile int *table = calloc(512, sizeof *table);
    long sum = 0;
    for (int i = 0; i < 70000; i++) sum += table[375];
    free((void *)table);
    return sum;
}

__attribute__((noipa)) void huge_table(void) {
    volatile char *table = malloc(1000000);
    HISTOGRAM_REQUEST(table);
    for (int i = 0; i < 300; i++) table[999000] = i;
    free((void *)table);
}

int main(void) {
    huge_table();
    printf("%ld\n", small_table());
}
