// build: gcc -O2 -g
// build: clang -O2 -g -static
// Timer samples, with no hardware counters, put the stall on the member whose load misses.
// record: --mode sample --timer
// expect: member("cell", "next").samples > 0.8 * type_("cell").samples > 100
// expect: member("cell", "next").l1_misses is None and member("cell", "next").reads is None
// expect: "not misses" in text("members")
// expect: any(f.function == "chase" and f.self > 100 for f in view("cpu").functions)
// expect: any(f.function == "main" and f.total > 100 for f in view("cpu").functions)
// expect: sum(f.self for f in view("cpu").functions) == view("summary").samples
#include "burn.h"
#include <stdlib.h>
enum { CELLS = 1 << 20 };

struct cell { long label; struct cell *next; char pad[48]; };

__attribute__((noinline)) struct cell *chase(struct cell *cell, long steps) {
    while (steps--) cell = cell->next;
    return cell;
}

int main(void) {
    struct cell *cells = aligned_alloc(64, CELLS * sizeof *cells), *at = cells;
    for (long i = 0; i < CELLS; i++) cells[i] = (struct cell){i, &cells[(i * 1296109 + 1) % CELLS]};
    FOR_MILLISECONDS(600) at = chase(at, 100000);
    return at->label < 0;
}
