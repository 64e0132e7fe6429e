// build: gcc -O2 -g -- -ltcmalloc_minimal
// requires: header:gperftools/tcmalloc.h
// tcmalloc's own entry points are hooked as the standard ones are.
// record: --mode exact
// record: --mode light
// expect: site("freed").blocks == 3 and site("freed").bytes == 100 + 5000 + 256 and site("freed").end_bytes == 0
// expect: site("kept").blocks == 1 and site("kept").end_bytes == 77
#include <gperftools/tcmalloc.h>

void *block;

__attribute__((noipa)) static void freed(void) {
    tc_free(tc_realloc(tc_malloc(100), 5000));
    tc_free(tc_memalign(64, 256));
}

__attribute__((noipa)) static void kept(void) { block = tc_calloc(7, 11); }

int main(void) { freed(), kept(); }
