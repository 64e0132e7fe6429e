// build: gcc -O2 -g
// Round addresses that runtimes ask for by number are free, and the program break can grow far.
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    // Compressed Java heaps, Go's arenas, and the sanitizers' shadows.
    const long addresses[] = {0x10000, 0x7fff8000, 0x100000000, 0x800000000, 0xc000000000, 0x100000000000, 0x200000000000};
    for (int i = 0; i < 7; i++) {
        char *wanted = (char *)addresses[i];
        char *got = mmap(wanted, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        assert(got == wanted);
        got[4096] = 1;
    }
    char *low = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0), *end = sbrk(1 << 29);
    assert((unsigned long)low < 1UL << 31 && end != (char *)-1);
    end[(1 << 29) - 1] = 1;
    puts("mapped");
}
