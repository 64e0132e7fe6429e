// build: gcc -O2 -g
// Code that has run is replaced by MAP_FIXED, by mremap and by MADV_DONTNEED, with no munmap or mprotect on it.
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int file_returning(char value) {
    int file = memfd_create("code", 0);
    assert(write(file, (char[]){0xb8, value, 0, 0, 0, 0xc3}, 6) == 6);  // mov $value, %eax; ret
    return file;
}

static int run(void *volatile code) { return ((int (*)(void))code)(); }

int main(void) {
    const int executable = PROT_READ | PROT_EXEC;
    char *code = mmap(NULL, 4096, executable, MAP_PRIVATE, file_returning(1), 0);
    assert(run(code) == 1);
    mmap(code, 4096, executable, MAP_PRIVATE | MAP_FIXED, file_returning(2), 0);
    assert(run(code) == 2);

    char *other = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, file_returning(3), 0);
    other[1] = 4;
    mprotect(other, 4096, executable);
    assert(run(other) == 4);
    assert(mremap(other, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code && run(code) == 4);
    assert(madvise(code, 4096, MADV_DONTNEED) == 0 && run(code) == 3);
    puts("replaced");
}
