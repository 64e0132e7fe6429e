// build: gcc -O2 -g
// The agent lies between the executable and the libraries. A call that sweeps over it leaves it whole.
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#define START ((char *)0x690000000000)
#define BYTES 0x30000000000
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

int main(void) {
    char *const pages[] = {START, START + BYTES * 2 / 3 - 4096, START + BYTES - 4096};
    for (int i = 0; i < 3; i++) assert(mmap(pages[i], 4096, PROT_READ, PRIVATE | MAP_FIXED, -1, 0) == pages[i]);
    assert(madvise(START, BYTES, MADV_DONTNEED) == -1 && errno == ENOMEM);
    assert(mprotect(START + BYTES / 3, 4096, PROT_NONE) == -1 && errno == ENOMEM);
    assert(munmap(START, BYTES) == 0);
    for (int i = 0; i < 3; i++) assert(msync(pages[i], 4096, MS_ASYNC) == -1 && errno == ENOMEM);
    // This one succeeds only natively.
    assert(mmap(START, BYTES, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0) == START || errno == ENOMEM);
    puts("whole");
}
