// build: gcc -O2 -g
// A store into the instruction that follows it, in the same basic block, takes effect at once.
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(void) {
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    // mov %edi, 1(%rip); mov $0, %eax; ret
    memcpy(page, "\x89\x3d\x01\0\0\0\xb8\0\0\0\0\xc3", 12);
    int (*volatile function)(int) = (void *)page;
    for (int i = 1; i < 100; i++) assert(function(i) == i);
    puts("patched");
}
