// build: gcc -O2 -g -fno-builtin
// With an allocator that puts up with them, bad frees are warnings with their stacks and change no total.
// record: --mode exact
// record: --mode light
// expect: warned("free_twice") and warned("free_a_global") and warned("free_the_middle") and not warned("free_null")
// expect: site("main").blocks == 2 and site("main").end_bytes == 64
#include <stddef.h>

static _Alignas(16) char arena[1 << 16];
static size_t used;
char global[16], *kept;

__attribute__((noipa)) void *malloc(size_t size) { return arena + (used += (size + 15) & -16) - ((size + 15) & -16); }
__attribute__((noipa)) void free(void *block) { __asm__ volatile("" : : "r"(block)); }

#define MISTAKE(name, pointer) \
    __attribute__((noipa)) static void name(char *block) { free(pointer); __asm__ volatile(""); }

MISTAKE(free_twice, block)
MISTAKE(free_a_global, block)
MISTAKE(free_the_middle, block + 16)
MISTAKE(free_null, block)

int main(void) {
    char *block = malloc(32);
    kept = malloc(64);
    free(block);
    free_twice(block), free_a_global(global), free_the_middle(kept), free_null(NULL);
}
