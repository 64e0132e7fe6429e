// build: gcc -O2 -g
// A stack that is deeper than its copy keeps its inner frames, and the user learns how to get the rest.
// record: --mode sample --timer --stack-bytes 1024
// expect: any(f.function == "spin" and f.self > 50 for f in view("cpu").functions)
// expect: all(f.total < 20 for f in view("cpu").functions if f.function == "main")
// expect: warned("--stack-bytes")
#include "burn.h"

__attribute__((noipa)) static void spin(volatile char *buffer) {
    for (long i = 0; i < 1000000; i++) buffer[0]++;
}

__attribute__((noipa)) static void with_large_frame(void) {
    volatile char buffer[8192] = {0};
    FOR_MILLISECONDS(200) spin(buffer);
}

int main(void) { with_large_frame(); }
