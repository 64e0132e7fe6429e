// build: gcc -O1 -g -fno-builtin
// A pointer is found in the one touched page of 4 TiB, and in memory that has become read-only.
// record: --mode light
// expect: [leak.bytes for leak in view("leaks").leaks] == [] and view("leaks").reachable_bytes == 100 + 200
#include <stdlib.h>
#include <sys/mman.h>

static void **reserve(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

int main(void) {
    void **huge = reserve(1ul << 42), **sealed = reserve(4096);
    huge[1ul << 38] = malloc(100);
    sealed[3] = malloc(200);
    return mprotect(sealed, 4096, PROT_READ);
}
