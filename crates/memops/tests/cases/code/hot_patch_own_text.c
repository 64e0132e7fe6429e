// build: gcc -O2 -g
// A function of the executable is detoured after direct calls to it have become hot, and then restored.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

__attribute__((noipa, aligned(16))) static int original(void) { return 1; }
__attribute__((noipa)) static int detour(void) { return 2; }

__attribute__((noipa)) static int total(void) {
    int sum = 0;
    for (int i = 0; i < 1000; i++) sum += original();
    return sum;
}

static void patch(const char *bytes) {
    void *page = (void *)((uintptr_t)original & -4096);
    assert(mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy(original, bytes, 5);
    assert(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
}

int main(void) {
    char saved[5], jump[5] = {0xe9};
    int32_t distance = (char *)detour - ((char *)original + 5);
    memcpy(jump + 1, &distance, 4);
    assert(total() == 1000);
    memcpy(saved, original, 5);
    patch(jump);
    assert(total() == 2000);
    patch(saved);
    printf("%d\n", total());
}
