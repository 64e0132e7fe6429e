// build: gcc -O2 -g -fno-builtin
// A program that frees everything before it exits has no fragmentation, although stdout's buffer tops its heap.
// record: --mode light
// expect: view("malloc").ledger.trimmable > 15e6
// expect: not any(finding.kind == "fragmentation" for finding in view("summary").findings)
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *rows[10000];

int main(void) {
    for (int i = 0; i < 10000; i++) rows[i] = memset(malloc(2000), 1, 2000);
    puts("done");
    for (int i = 0; i < 10000; i++) free(rows[i]);
}
