// build: gcc -O2 -g -- -ljemalloc
// requires: header:jemalloc/jemalloc.h
// jemalloc's own entry points are hooked as the standard ones are.
// record: --mode exact
// record: --mode light
// expect: site("freed").blocks == 3 and site("freed").bytes == 100 + 5000 + 256 and site("freed").end_bytes == 0
// expect: site("kept").blocks == 1 and site("kept").end_bytes == 77
#include <jemalloc/jemalloc.h>

void *block;

__attribute__((noipa)) static void freed(void) {
    dallocx(rallocx(mallocx(100, 0), 5000, 0), 0);
    sdallocx(mallocx(256, MALLOCX_ALIGN(64)), 256, MALLOCX_ALIGN(64));
}

__attribute__((noipa)) static void kept(void) { block = mallocx(77, MALLOCX_ZERO); }

int main(void) { freed(), kept(); }
