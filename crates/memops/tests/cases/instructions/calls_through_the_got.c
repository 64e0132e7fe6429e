// build: gcc -O2 -g -fno-builtin
// build: gcc -O2 -g -fno-builtin -fno-plt
// Fetching a shared function's address is the linker's business, and no access of the program's.
// expect: member("clock", "ticks").writes == 1000000
// expect: view("types").coverage.accesses < 1000000 + 200000
#include <stdlib.h>

struct clock { volatile long ticks; } clock_;

int main(void) {
    for (long i = 0; i < 1000000; i++) clock_.ticks = labs(i);
}
