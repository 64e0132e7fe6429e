// build: gcc -O2 -g -fno-builtin
// V8 maps a piece of its own executable a second time. The rest of the file is not around that copy.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

extern char __ehdr_start[];

__attribute__((noipa, aligned(4096))) static int call(void *(*allocate)(size_t)) { return allocate(10) != NULL; }

int main(void) {
    char *hole = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int self = open("/proc/self/exe", O_RDONLY);
    typeof(call) *copy = mmap(hole + (1 << 19), 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, self, (char *)call - __ehdr_start);
    printf("%d\n", copy(malloc));
}
