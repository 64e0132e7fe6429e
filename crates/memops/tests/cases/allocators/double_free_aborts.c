// build: gcc -O2 -g -fno-builtin
// status: 134
// glibc still sees a double free and aborts; the recording has a warning with the stack.
// record: --mode exact
// record: --mode light
// expect: warned("release_again") and site("main").blocks == 1 and site("main").end_bytes == 0
#include <stdlib.h>

__attribute__((noipa)) static void release_again(void *block) { free(block); __asm__ volatile(""); }

int main(void) {
    void *volatile block = malloc(40);
    free(block);
    release_again(block);
}
