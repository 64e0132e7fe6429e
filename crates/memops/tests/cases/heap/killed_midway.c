// build: gcc -O2 -g -fno-builtin
// status: 137
// SIGKILL, as from the out-of-memory killer, still leaves every allocation in the recording.
// record: --mode exact
// record: --mode light
// expect: site("hoard").blocks == 4000 and site("hoard").end_bytes == 4000000
#include <signal.h>
#include <stdlib.h>

void *kept[4000];
__attribute__((noipa)) void hoard(void) { for (int i = 0; i < 4000; i++) kept[i] = malloc(1000); }

int main(void) {
    hoard();
    raise(SIGKILL);
}
