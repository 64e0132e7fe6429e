// build: gcc -O1 -g -fno-builtin -pthread
// Blocks held only by TLS, a thread key, a mapping, the signal stack, or a running thread's stack or register are no leaks.
// record: --mode exact
// record: --mode light
// expect: [leak.bytes for leak in view("leaks").leaks] == [77] and leaked("definite", "lose_one") == 77
// expect: view("leaks").reachable_bytes >= 65536 + 5 * 1000
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__thread void *in_tls;
static volatile int on_stack, in_register;

static void *hold_on_stack(void *unused) {
    void *volatile block = malloc(1000);
    on_stack = 1;
    while (block) pause();
    return NULL;
}

// Wipes the dead frames of malloc, so that the register is the only copy.
static void *hold_in_register(void *unused) {
    __asm__ volatile("mov %1, %%r13; lea -4096(%%rsp), %%rdi; mov $512, %%ecx; xor %%eax, %%eax; rep stosq; movl $1, %0; 1: jmp 1b"
                     : "=m"(in_register) : "r"(malloc(1000)) : "r13", "rdi", "rcx", "rax");
    return NULL;
}

__attribute__((noipa)) static void lose_one(void) { *(volatile char *)malloc(77) = 0; }

int main(void) {
    pthread_t thread;
    pthread_key_t key;
    in_tls = malloc(1000);
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, malloc(1000));
    *(void **)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = malloc(1000);
    sigaltstack(&(stack_t){.ss_sp = malloc(65536), .ss_size = 65536}, NULL);
    lose_one();
    pthread_create(&thread, NULL, hold_on_stack, NULL);
    pthread_create(&thread, NULL, hold_in_register, NULL);
    while (!on_stack || !in_register) sched_yield();
}
