// build: gcc -O1 -g -fno-builtin
// Lists of 200,000 blocks, one kept and one lost, do not exhaust the scan.
// record: --mode light
// expect: leaked("definite", "lose") == 16 and leaked("indirect", "lose") == 199999 * 16
// expect: leaked("definite", "keep") + leaked("indirect", "keep") + leaked("possible", "keep") == 0
#include <stdlib.h>

void *kept;

static void *chain(void) {
    void **head = NULL;
    for (int i = 0; i < 200000; i++) {
        void **link = calloc(1, 16);
        *link = head;
        head = link;
    }
    return head;
}

__attribute__((noipa)) static void lose(void) { kept = chain(); }
__attribute__((noipa)) static void keep(void) { kept = chain(); }

int main(void) { lose(), keep(); }
