// build: gcc -O2 -g
// Code is written through one mapping and run through another, with no system call in between.
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    int file = memfd_create("jit", 0);
    assert(ftruncate(file, 4096) == 0);
    char *writable = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int (*volatile function)(int) = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    for (int version = 0; version < 100; version++) {
        // lea version(%rdi), %eax; ret   or   imul $version, %edi, %eax; ret
        memcpy(writable, version % 2 ? "\x8d\x47\0\xc3" : "\x6b\xc7\0\xc3", 4);
        writable[2] = version;
        for (int i = 0; i < 20; i++) assert(function(i) == (version % 2 ? i + version : i * version));
    }
    puts("fresh");
}
