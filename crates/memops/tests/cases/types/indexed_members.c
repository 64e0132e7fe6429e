// build: gcc -O2 -g
// build: gcc -O3 -g
// A remainder's dividend does not move an index to the next array, and a helper may walk one member of each element.
// expect: member("window", "recent").reads == 3000 and member("window", "older").reads == 0
// expect: member("series", "values").reads == 1800 and member("series", "id").reads == 0
// An allocator's own header shifts the type.
// expect: [s.type for s in sites("with_header")] == ["note"] and member("note", "length").writes == 0
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noinline))

struct window { long recent[6]; int count; long older[10]; };
struct series { long id; long values[6]; };
struct note { long length, stamp; } *note;

APART long recents(struct window *window, long count) {
    long sum = 0;
    for (long i = 0; i < count; i++, window++) sum += ONCE(window->recent[(i + 5) % 6]);
    return sum;
}
APART long add(long *values, int count) {
    long sum = 0;
    while (count--) sum += ONCE(*values++);
    return sum;
}
APART void *with_header(size_t size) {
    long *block = malloc(size + sizeof *block);
    if (block) *(volatile long *)block++ = size;
    return block;
}
APART void make_note(void) { note = with_header(sizeof *note); }

struct series *all;

int main(int argc, char **argv) {
    struct window *windows = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long total = recents(windows, 2999 + argc);
    all = calloc(300, sizeof *all);
    for (int i = 0; i < 300; i++) ONCE(all[i].id) = i, total += add(all[i].values, 5 + argc);
    make_note();
    ONCE(note->stamp) = total;
    printf("%ld\n", total);
}
