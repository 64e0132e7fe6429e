// build: gcc -O2 -g
// --allocator names a program's own pair of functions: one takes a size, the other a pointer.
// record: --mode exact --allocator arena_take,arena_give
// record: --mode light --allocator arena_take,arena_give
// expect: site("make_node").blocks == 300 and site("make_node").bytes == 300 * 24 and site("make_node").end_bytes == 100 * 24
// expect: site("make_node").stack[0].function == "make_node" and site("make_node").type == "node"
// expect-exact: member("node", "key").writes == 300 and member("node", "next").writes == 0
#include <stddef.h>

static _Alignas(16) char arena[1 << 16];
static size_t used;
static void *spare;

__attribute__((noipa)) void *arena_take(size_t size) {
    void *block = spare;
    if (block) spare = *(void **)block;
    else block = arena + used, used += size;
    return block;
}

__attribute__((noipa)) void arena_give(void *block) {
    *(void **)block = spare;
    spare = block;
}

struct node { struct node *next; volatile long key; long value; } *kept[100];

__attribute__((noipa)) static struct node *make_node(long key) {
    struct node *node = arena_take(sizeof *node);
    node->key = key;
    return node;
}

int main(void) {
    for (int i = 0; i < 100; i++) {
        struct node *first = make_node(i), *second = make_node(i);
        arena_give(first), arena_give(second);
        kept[i] = make_node(i);
    }
}
