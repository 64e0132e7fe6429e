// build: gcc -O2 -g
// /proc/self/mem changes code that is not writable, and the new code is what runs.
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int constant(void);
__asm__(".text; constant: mov $1000, %eax; ret");

int main(void) {
    int memory = open("/proc/self/mem", O_RDWR);
    off_t immediate = (off_t)constant + 1;
    for (int value = 0; value < 6; value++) {
        if (value % 2) assert(pwrite(memory, &value, 4, immediate) == 4);
        else assert(lseek(memory, immediate, SEEK_SET) == immediate && write(memory, &value, 4) == 4);
        assert(constant() == value);
    }
    puts("patched");
}
