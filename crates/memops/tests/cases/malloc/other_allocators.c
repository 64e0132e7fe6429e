// build: gcc -O2 -g -fno-builtin -- -ljemalloc
// build: gcc -O2 -g -fno-builtin -- -lmimalloc
// build: gcc -O2 -g -fno-builtin -- -ltcmalloc_minimal
// build: musl-gcc -O2 -g -fno-builtin
// build: musl-gcc -O2 -g -fno-builtin -static
// requires: header:jemalloc/jemalloc.h header:mimalloc.h header:gperftools/tcmalloc.h
// Live blocks and growth are measured for any allocator. What takes glibc's structures is null.
// record: --mode light
// expect: view("malloc").allocator in ["jemalloc", "mimalloc", "tcmalloc", "musl"]
// expect: near(view("malloc").ledger.live, 10e6, 0.02) and view("malloc").resident_bytes > 10e6
// expect: view("malloc").ledger.trimmable is None and view("malloc").ledger.overhead is None
// expect: view("malloc").pinned_by is None and view("malloc").arenas is None and len(view("malloc").firings) == 0
// expect: sum(cause.grown_bytes for cause in view("malloc").causes) >= 10e6
#include <stdlib.h>
#include <string.h>

void *blocks[1000];

int main(void) {
    for (int i = 0; i < 1000; i++) blocks[i] = memset(malloc(10000), 1, 10000);
}
