// build: gcc -O2 -g
// A second record in the block ends the first one's flexible array, and takes the accesses through its members' addresses.
// expect: member("cursor", "page").writes == 100 and member("cursor", "depth").writes == 100
// expect: member("handle", "offsets").writes == 100 and [s.type for s in sites("main") if s.bytes == 6400] == ["handle"]
#include <stdio.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noipa))

struct cursor { long depth; char *page; };
struct handle { struct cursor *cursor; long count; int offsets[]; };

APART void fetch(char **page) { ONCE(*page) = "page"; }
APART void descend(struct handle *handle) {
    ONCE(handle->offsets[1]) = 1;
    ONCE(handle->cursor->depth) = 1;
    fetch(&handle->cursor->page);
}

int main(void) {
    for (int i = 0; i < 100; i++) {
        struct handle *handle = malloc(64);
        handle->cursor = (struct cursor *)((char *)handle + 48);
        descend(handle);
    }
    puts("done");
}
