// build: gcc -O2 -g -pthread
// A thread that spins in generated code leaves when another thread patches the loop, as at a JIT's safepoint.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static volatile int spinning;

int main(void) {
    volatile char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 5; round++) {
        // 1: incl (%rdi); jmp 1b; mov %rdi, %rax; ret
        memcpy((char *)page, "\xff\x07\xeb\xfc\x48\x89\xf8\xc3", 8);
        spinning = 0;
        pthread_t thread;
        pthread_create(&thread, NULL, (void *)page, (void *)&spinning);
        while ((unsigned)spinning < 1000) sched_yield();
        page[3] = 0;
        void *result;
        assert(pthread_join(thread, &result) == 0 && result == &spinning);
    }
    puts("released");
}
