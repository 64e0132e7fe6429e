// build: gcc -O2 -g
// read() into a page of code that has already run succeeds, and the new code is what runs.
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    assert(pipe(ends) == 0);
    for (char version = 0; version < 20; version++) {
        const char code[] = {0xb8, version, 0, 0, 0, 0xc3};  // mov $version, %eax; ret
        assert(write(ends[1], code, 6) == 6 && read(ends[0], page, 6) == 6);
        assert(((int (*)(void))page)() == version);
    }
    puts("loaded");
}
