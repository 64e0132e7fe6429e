// build: gcc -O2 -g -fno-builtin
// After a tail call, the caller's arguments are not those of memset.
// expect: member("page", "number").writes == 0 and member("page", "flags").writes == 0
// expect: member("page", "bytes").writes == 100
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct page { long number; long flags; char bytes[48]; };

__attribute__((noipa)) void clear(struct page *page, size_t size) { memset(page->bytes, 0, size); }

int main(void) {
    struct page *page = malloc(sizeof *page);
    for (int i = 0; i < 100; i++) clear(page, 16);
    puts("done");
}
