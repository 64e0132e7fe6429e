// build: gcc -O2 -g -- -lmimalloc
// requires: header:mimalloc.h
// mimalloc's own entry points are hooked as the standard ones are.
// record: --mode exact
// record: --mode light
// expect: site("freed").blocks == 3 and site("freed").bytes == 100 + 5000 + 256 and site("freed").end_bytes == 0
// expect: site("kept").blocks == 1 and site("kept").end_bytes == 77
#include <mimalloc.h>

void *block;

__attribute__((noipa)) static void freed(void) {
    mi_free(mi_realloc(mi_malloc(100), 5000));
    mi_free(mi_malloc_aligned(256, 64));
}

__attribute__((noipa)) static void kept(void) { block = mi_zalloc(77); }

int main(void) { freed(), kept(); }
