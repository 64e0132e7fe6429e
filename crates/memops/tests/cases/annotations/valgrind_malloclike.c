// build: gcc -O2 -g
// requires: header:valgrind/memcheck.h
// Valgrind's requests for custom allocators declare blocks, and other requests give their native answers.
// record: --mode exact
// record: --mode light
// expect: site("freed").blocks == 5 and site("freed").bytes == 500 and site("freed").end_bytes == 0
// expect: site("resized").end_bytes == 300
#include <stdio.h>
#include <valgrind/memcheck.h>

static _Alignas(16) char arena[4096];

__attribute__((noipa)) static void freed(void) {
    VALGRIND_MALLOCLIKE_BLOCK(arena, 100, 0, 0);
    VALGRIND_FREELIKE_BLOCK(arena, 0);
}

__attribute__((noipa)) static void resized(void) {
    VALGRIND_MALLOCLIKE_BLOCK(arena + 1024, 200, 0, 1);
    VALGRIND_RESIZEINPLACE_BLOCK(arena + 1024, 200, 300, 0);
}

int main(void) {
    for (int i = 0; i < 5; i++) freed();
    resized();
    printf("%d %d\n", (int)VALGRIND_MAKE_MEM_DEFINED(arena, 8), (int)VALGRIND_DO_CLIENT_REQUEST_EXPR(77, 0x12345678, 0, 0, 0, 0, 0));
}
