// build: gcc -O2 -g -fno-builtin
// Arguments are read from registers and from glibc's variables. Events beyond the listed ones are still counted.
// libc: probed
// record: --mode light
// expect: [f.args for f in view("malloc").firings if f.name == "memory_mallopt"][0] == [-2, 0]
// expect: [f.args for f in view("malloc").firings if f.name == "memory_mallopt_top_pad"] == [[0, 131072, 0]]
// expect: all(calls(f, "tune") for f in view("malloc").firings if f.name.startswith("memory_mallopt"))
// expect: events("memory_sbrk_less") == 3000 and view("malloc").thinned and len(view("malloc").firings) < 2100
// expect: any("trim_threshold" in advice for advice in view("malloc").advice)
#include <malloc.h>
#include <stdlib.h>

__attribute__((noipa)) int tune(void) { return mallopt(M_TOP_PAD, 0) + mallopt(M_TRIM_THRESHOLD, 4096); }

int main(void) {
    free(malloc(100));
    tune();
    for (int i = 0; i < 3000; i++) free(malloc(100000));
}
