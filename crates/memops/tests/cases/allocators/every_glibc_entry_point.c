// build: gcc -O2 -g -fno-builtin
// build: gcc -O2 -g -fno-builtin -static
// Each way into glibc's allocator is one block of the size asked for, however it is implemented inside.
// record: --mode exact
// record: --mode light
// expect: [site(name).bytes for name in ("by_malloc", "by_calloc", "by_realloc", "by_reallocarray")] == [101, 102, 103, 104]
// expect: [site(name).bytes for name in ("by_memalign", "by_posix_memalign", "by_aligned_alloc", "by_valloc")] == [105, 106, 128, 108]
// expect: site("by_pvalloc").bytes in (109, 4096) and site("by_strdup").bytes == 6 and site("by_mmap").bytes == 1000000
// expect: site("by_internal_name").bytes == 110 and site("by_small_alignment").bytes == 111
// expect: all(s.blocks == 1 and s.end_bytes == 0 for s in sites("main")) and site("main").blocks == 13
// expect: site("by_posix_memalign").stack[0].function == "by_posix_memalign"
// expect: sum(s.blocks for s in sites("refused")) == 0
// expect-exact: site("by_calloc").written_bytes == 0
#define _GNU_SOURCE
#include <assert.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
static void *volatile nothing;
static volatile size_t too_much = -1;

#define WAY(name, call)                             \
    __attribute__((noipa)) static void name(void) { \
        void *block;                                \
        call;                                       \
        assert(block);                              \
        free(block);                                \
    }

WAY(by_malloc, block = malloc(101))
WAY(by_calloc, block = calloc(2, 51))
WAY(by_realloc, block = realloc(nothing, 103))
WAY(by_reallocarray, block = reallocarray(nothing, 4, 26))
WAY(by_memalign, block = memalign(256, 105))
WAY(by_posix_memalign, assert(posix_memalign(&block, 64, 106) == 0))
WAY(by_aligned_alloc, block = aligned_alloc(64, 128))
WAY(by_valloc, block = valloc(108))
WAY(by_pvalloc, block = pvalloc(109))
WAY(by_internal_name, block = __libc_malloc(110))
WAY(by_small_alignment, block = memalign(8, 111))
WAY(by_strdup, block = strdup("hello"))
WAY(by_mmap, block = malloc(1000000))

__attribute__((noipa)) static void refused(void) {
    void *untouched = &untouched;
    assert(!malloc(too_much) && !calloc(too_much, 2) && !reallocarray(NULL, too_much, 2) && posix_memalign(&untouched, 3, 8));
}

int main(void) {
    by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_memalign(), by_posix_memalign(), by_aligned_alloc();
    by_valloc(), by_pvalloc(), by_internal_name(), by_small_alignment(), by_strdup(), by_mmap(), refused();
}
