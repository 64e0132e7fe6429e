// build: gcc -O1 -g -fno-builtin
// A cycle has no definite block when another lost block leads to it, wherever that points.
// record: --mode light
// expect: leaked("definite", "main") == 100 and leaked("indirect", "main") == 2 * 16
#include <stdlib.h>

int main(void) {
    void *volatile *first = calloc(1, 16), *volatile *second = calloc(1, 16), *volatile *holder = calloc(1, 100);
    *first = (void *)second;
    *second = (void *)first;
    *holder = (void *)second;
}
