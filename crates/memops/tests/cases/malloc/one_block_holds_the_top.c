// build: gcc -O2 -g -fno-builtin
// A single late block keeps free() from returning what lies below it, and the summary names it and the cure.
// record: --mode exact
// record: --mode light
// expect: near(view("malloc").ledger.trimmable, 20e6, 0.01) and view("malloc").ledger.pinned < 20000
// expect: view("malloc").pinned_by[0].type == "result" and view("malloc").pinned_by[0].blocks == 1
// expect: near(view("malloc").pinned_by[0].bytes, 20e6, 0.01) and calls(view("malloc").pinned_by[0], "conclude")
// expect: view("summary").findings[0].kind == "fragmentation" and view("summary").findings[0].subject == "result"
// expect: "malloc_trim(0)" in text() and "malloc_trim(0)" in text("malloc")
#include <stdlib.h>
#include <string.h>

struct result { long sum, count; } *result;
void *rows[10000];

__attribute__((noipa)) void conclude(void) {
    result = malloc(sizeof *result);
    result->sum = 1, result->count = 2;
}

int main(void) {
    for (int i = 0; i < 10000; i++) rows[i] = memset(malloc(1992), 1, 1992);
    conclude();
    for (int i = 0; i < 10000; i++) free(rows[i]);
}
