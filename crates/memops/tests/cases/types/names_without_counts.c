// build: gcc -O2 -g
// build: clang -O2 -g
// build: gcc -O0 -g
// Heap sites get their types through wrappers, even when nothing touches the blocks, and a growing array is one site.
// record: --mode exact
// record: --mode light
// expect: [s.type for s in sites("new_idle")] == ["idle"] and site("new_idle").blocks == 10
// expect: [s.type for s in sites("grow")] == ["sample"] and site("grow").blocks == 40
// expect: [s.type for s in sites("new_named") if s.bytes == 16] == ["named"]
// expect: "named" not in [s.type for s in sites("new_named") if s.bytes == 64]
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))

struct idle { long never, touched; };
struct sample { int time; float level; };
struct named { void *name; long id; };

struct idle *idle[10];
struct named *named;
APART void *checked(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}
APART void new_idle(int i) { idle[i] = checked(sizeof(struct idle)); }
APART struct named *new_named(void) {
    struct named *named = checked(sizeof *named);
    named->name = checked(64);
    return named;
}
APART struct sample *grow(struct sample *samples, int count) {
    samples = realloc(samples, count * sizeof *samples);
    samples[count - 1].time = count;
    return samples;
}

int main(int argc, char **argv) {
    struct sample *samples = NULL;
    for (int i = 0; i < 9 + argc; i++) new_idle(i);
    for (int i = 1; i < 40 + argc; i++) samples = grow(samples, i);
    named = new_named();
    printf("%d\n", samples[7].time);
}
