// build: gcc -O2 -g -pthread
// A program that keeps its own data behind %gs, as Wine and some runtimes do. Threads inherit the base.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static long first[4] = {10, 11}, second[4] = {20, 21};
static volatile long in_handler;

static long *base(void) {
    long *base;
    assert(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0);
    return base;
}

static long load(long index) {
    long value;
    __asm__ volatile("mov %%gs:(,%1,8), %0" : "=r"(value) : "r"(index) : "memory");
    return value;
}

static void on_signal(int signal) { in_handler = load(1); }
static long answer(void) { return 42; }

static void *in_thread(void *unused) {
    assert(base() == first && load(0) == 10);
    syscall(SYS_arch_prctl, ARCH_SET_GS, second);
    raise(SIGUSR1);
    return NULL;
}

int main(void) {
    assert(base() == NULL && load((long)first / 8) == 10);
    syscall(SYS_arch_prctl, ARCH_SET_GS, first);
    signal(SIGUSR1, on_signal);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    assert(in_handler == 21 && base() == first);

    long result, copied, *to = &copied, from = 8;
    first[2] = (long)answer;
    __asm__ volatile("addq $5, %%gs:8; movsq %%gs:(%%rsi), %%es:(%%rdi)" : "+D"(to), "+S"(from) : : "memory", "cc");
    __asm__ volatile("call *%%gs:16" : "=a"(result) : : "memory", "cc");
    assert(first[1] == 16 && copied == 16 && result == 42);
    puts("based");
}
