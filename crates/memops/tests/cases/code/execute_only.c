// build: gcc -O2 -g
// Code runs from a page that protection keys make unreadable.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(void) {
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, "\xb8\x2a\0\0\0\xc3", 6);  // mov $42, %eax; ret
    mprotect(page, 4096, PROT_EXEC);
    printf("%d\n", ((int (*)(void))page)());
}
