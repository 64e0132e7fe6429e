// build: gcc -O2 -g -fno-builtin
// A histogram comes unasked up to exactly 4 KiB, and not for mixed sizes. A block of gigabytes is counted in full.
// expect: at_offset("at_the_limit", 4095).writes == 1 and site("over_the_limit").histogram is None
// expect: site("mixed").histogram is None and site("mixed").written_bytes == 2
// expect: site("enormous").bytes == 5000000000 and site("enormous").written_bytes == 1
#include <stdlib.h>

#define TOUCH_LAST_BYTE(name)                              \
    __attribute__((noipa)) static void name(size_t size) { \
        volatile char *block = malloc(size);               \
        block[size - 1] = 1;                               \
        free((void *)block);                               \
    }

TOUCH_LAST_BYTE(at_the_limit)
TOUCH_LAST_BYTE(over_the_limit)
TOUCH_LAST_BYTE(mixed)
TOUCH_LAST_BYTE(enormous)

int main(void) {
    at_the_limit(4096), over_the_limit(4097), enormous(5000000000);
    for (volatile size_t size = 10; size <= 20; size += 10) mixed(size);
}
