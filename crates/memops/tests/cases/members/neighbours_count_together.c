// build: gcc -O2 -g
// build: clang -O2 -g
// record: --mode exact
// record: --mode exact --no-cache-model
// record: --mode exact --l1 16K,4
// Accesses through one register are counted as a group, and each must still reach its own member: in one object, in
// many small ones, across the lines and pages of an array, and after the group has met another kind of object.
// expect: all(member(name, "late").reads == 60000 and member(name, "late").writes == 0 for name in ["one", "many", "row", "mixed"])
// expect: all(member(name, "early").writes == 60000 and member(name, "early").reads == 0 for name in ["one", "many", "row", "mixed"])
// expect: all(member(name, "tag").reads == 60000 and member(name, "tag").writes == 60000 for name in ["one", "many", "row", "mixed"])
// expect: all(member(name, "idle").reads + member(name, "idle").writes == 0 for name in ["one", "many", "row", "mixed"])
// A group that walks a small block has too many offsets for a counter each, and the histogram is exact all the same.
// expect: at_offset("make_short_row", 24 * 150).writes == 300 and at_offset("make_short_row", 24 * 150 + 12).reads == 300
// expect: at_offset("make_short_row", 24 * 150 + 16).reads == 0
#include <stdlib.h>

#define TYPE(name)                                                  \
    struct name { volatile long early; volatile char tag; volatile int late; volatile long idle; }; \
    __attribute__((noinline)) static void use_##name(struct name *it) { it->early = it->late, it->tag++; __asm__("# " #name); }

TYPE(one) TYPE(many) TYPE(row) TYPE(mixed) TYPE(short_row)

__attribute__((noinline)) static struct short_row *make_short_row(void) {
    struct short_row *volatile made = calloc(160, sizeof *made);
    return made;
}

static struct mixed global;

int main(void) {
    struct one *volatile one = calloc(1, sizeof *one);
    struct many *many[100];
    for (int i = 0; i < 100; i++) many[i] = calloc(1, sizeof **many);
    struct row *rows = calloc(3000, sizeof *rows);
    struct mixed *small = calloc(7, sizeof *small), *large = calloc(3000, sizeof *large);
    for (int i = 0; i < 60000; i++) {
        use_one(one);
        use_many(many[i * 7 % 100]);
        use_row(rows + i % 3000);
        use_mixed(i < 20000 ? small + i % 7 : i < 40000 ? large + i % 3000 : i % 2 ? &global : small);
    }
    struct short_row *short_rows = make_short_row();
    for (int i = 0; i < 300 * 160; i++) use_short_row(short_rows + i % 160);
}
