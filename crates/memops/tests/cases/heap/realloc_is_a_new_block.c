// build: gcc -O2 -g -fno-builtin
// realloc is one more block, charged to its own stack; its copy is no access; a failed one keeps the old block.
// record: --mode exact
// record: --mode light
// expect: site("start").blocks == 1 and site("start").end_bytes == 0
// expect: site("grow").blocks == 16 and site("grow").bytes == 16 * (65536 * 2 - 2) and site("grow").end_bytes == 0
// expect: site("shrink").end_bytes == 10 and sum(s.blocks for s in sites("fail")) == 0
// expect: site("to_nothing").end_bytes == 0 and view("heap").totals.peak_bytes == 16 * 65536
// expect-exact: site("grow").read_bytes == 0 and site("grow").written_bytes == 0
#include <assert.h>
#include <stdlib.h>

void *block;
static volatile size_t too_much = 1L << 60;

__attribute__((noipa)) static void start(void) { block = malloc(16); }
__attribute__((noipa)) static void grow(size_t size) { block = realloc(block, size); }
__attribute__((noipa)) static void shrink(void) { block = realloc(block, 10); }
__attribute__((noipa)) static void fail(void) { assert(realloc(block, too_much) == NULL); }
__attribute__((noipa)) static void to_nothing(void) { assert(realloc(malloc(50), 0) == NULL); }

int main(void) {
    start();
    for (int doubling = 1; doubling <= 16; doubling++) grow(16L << doubling);
    shrink(), fail(), to_nothing();
}
