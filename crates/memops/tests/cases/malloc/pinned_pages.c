// build: gcc -O2 -g -fno-builtin
// 40 MB stay resident for 160 KB of live blocks; the site whose survivors pin the pages is named.
// record: --mode exact
// record: --mode light
// expect: view("malloc").live_bytes < 200000 and view("malloc").resident_bytes > 35e6
// expect: calls(view("malloc").pinned_by[0], "remember")
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *notes[10000], *buffers[10000];
__attribute__((noipa)) void remember(int i) { notes[i] = malloc(16); }
__attribute__((noipa)) void receive(int i) { buffers[i] = memset(malloc(4000), 1, 4000); }

int main(void) {
    for (int i = 0; i < 10000; i++) receive(i), remember(i);
    for (int i = 0; i < 10000; i++) free(buffers[i]);
    puts("done");
}
