// build: gcc -O2 -g
// Runtimes reserve terabytes and touch a few pages of them.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete
// expect-exact: member("header", "used").writes == 8 * 16
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>

struct header { volatile long used, spare; };
__attribute__((noipa)) static void mark(struct header *header) { header->used = 1; }

int main(void) {
    const long size = 1L << 42;
    for (int region = 0; region < 8; region++) {
        char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        assert(start != MAP_FAILED);
        for (char *page = start; page < start + size; page += size / 16) {
            assert(mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0);
            mark((struct header *)page);
        }
    }
    puts("reserved");
}
