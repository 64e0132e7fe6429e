// build: gcc -O2 -g -fno-builtin
// String instructions count the bytes that they touch: forwards, backwards, none, and up to an early stop.
// expect: site("forwards").read_bytes == 100 and site("forwards").written_bytes == 100
// expect: [at_offset("forwards", at).reads for at in (9, 10, 109, 110)] == [0, 1, 1, 0]
// expect: [at_offset("forwards", at).writes for at in (199, 200, 299, 300)] == [0, 1, 1, 0]
// expect: site("backwards").read_bytes == 0 and site("backwards").written_bytes == 80
// expect: [at_offset("backwards", at).writes for at in (127, 128, 207, 208)] == [0, 1, 1, 0]
// expect: site("not_at_all").read_bytes == 0 and site("not_at_all").written_bytes == 0
// expect: site("scan").read_bytes == 31 and [at_offset("scan", at).reads for at in (0, 30, 31)] == [1, 1, 0]
// expect: site("compare_backwards").read_bytes == 2 * 11
// expect: [at_offset("compare_backwards", at).reads for at in (89, 90, 100, 101, 289, 290, 300)] == [0, 1, 1, 0, 0, 1, 1]
#include <assert.h>
#include <stdlib.h>

#define RUN(instructions, destination, source, count, value)                                           \
    ({                                                                                                 \
        char *to = (destination), *from = (source);                                                    \
        long left = (count);                                                                           \
        __asm__ volatile(instructions : "+D"(to), "+S"(from), "+c"(left) : "a"((long)(value)) : "memory", "cc"); \
        left;                                                                                          \
    })

__attribute__((noipa)) static void forwards(void) {
    char *block = calloc(1, 400);
    RUN("rep movsb", block + 200, block + 10, 100, 0);
}

__attribute__((noipa)) static void backwards(void) {
    char *block = calloc(1, 400);
    RUN("std; rep stosq; cld", block + 200, NULL, 10, 7);
}

__attribute__((noipa)) static void not_at_all(void) {
    char *block = calloc(1, 400);
    RUN("rep movsq", block + 200, block, 0, 0);
    RUN("rep movsb", (char *)0x8000000000000000, NULL, 0, 0);
}

__attribute__((noipa)) static void scan(void) {
    char *block = calloc(1, 400);
    block[30] = 9;
    assert(RUN("repne scasb", block, NULL, -1, 9) == -32);
}

__attribute__((noipa)) static void compare_backwards(void) {
    char *block = calloc(1, 400);
    block[90] = 1;
    assert(RUN("std; repe cmpsb; cld", block + 300, block + 100, 50, 0) == 39);
}

int main(void) { forwards(), backwards(), not_at_all(), scan(), compare_backwards(); }
