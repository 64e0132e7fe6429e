// build: gcc -O2 -g -fno-builtin
// build: gcc -O2 -g -fno-builtin -static
// Blocks with mappings of their own are charged to their stacks, and the program's own mappings are not the allocator's.
// record: --mode light
// expect: view("malloc").calls.mmap == 1501 and view("malloc").calls.munmap == 1500 and view("malloc").calls.mremap == 1
// expect: calls(view("malloc").causes[0], "scratch") and near(view("malloc").causes[0].grown_bytes + view("malloc").causes[0].returned_bytes, 1500 * 200000, 0.02)
// expect: any("mmap_threshold" in advice for advice in view("malloc").advice)
// expect: near(view("malloc").ledger.live, 3e6, 0.01) and near(view("malloc").live_bytes, 8e6, 0.01)
// expect: near(view("malloc").ledger.other, 5e6, 0.05)
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *table;

__attribute__((noipa)) void scratch(void) {
    free(malloc(200000));
    __asm__ volatile("");
}

int main(void) {
    mallopt(M_MMAP_THRESHOLD, 150000);
    for (int i = 0; i < 1500; i++) scratch();
    table = memset(realloc(malloc(1000000), 8000000), 1, 3000000);
    memset(mmap(NULL, 5000000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 5000000);
}
