// build: gcc -O2 -g
// Code in a writable, executable page is patched with plain stores, beside data that the code itself writes.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(void) {
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile int *calls = (int *)(page + 256), *constant = (int *)(page + 65);
    // incl calls(%rip); jmp to the `mov $constant, %eax; ret` at 64
    memcpy(page, "\xff\x05\xfa\0\0\0\xeb\x38", 8);
    memcpy(page + 64, "\xb8\0\0\0\0\xc3", 6);
    int (*volatile function)(void) = (void *)page;
    for (int version = 0; version < 200; version++) {
        *constant = version;
        for (int i = 0; i < 20; i++) assert(function() == version);
    }
    printf("%d\n", *calls);
}
