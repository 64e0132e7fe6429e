// build: gcc -O2 -g -fno-builtin
// The recording goes on after a call into the vsyscall page, where the kernel has one.
// record: --mode exact
// record: --mode light
// expect: site("afterwards").bytes == 77
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void *volatile kept;

__attribute__((noipa)) static void afterwards(void) { kept = malloc(77); }

int main(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "[vsyscall]")) continue;
        time_t before = time(NULL), stored, now = ((time_t(*)(time_t *))0xffffffffff600400)(&stored);
        assert(now == stored && now >= before);
    }
    afterwards();
}
