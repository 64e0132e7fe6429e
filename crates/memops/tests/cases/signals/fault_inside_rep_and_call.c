// build: gcc -O2 -g
// An instruction that faults half-way shows its progress, and resumes from there once the page is opened.
#define _GNU_SOURCE
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

static char *guard;
static gregset_t seen;
extern char calling[];
void call_on(char *stack);
__asm__(".text\ncall_on: mov %rsp, %rsi; mov %rdi, %rsp; lea 1f(%rip), %rax\ncalling: call *%rax; mov %rsi, %rsp\n1: ret");

static void open_guard(int signal, siginfo_t *info, void *context) {
    memcpy(seen, ((ucontext_t *)context)->uc_mcontext.gregs, sizeof seen);
    mprotect(guard, 4096, PROT_READ | PROT_WRITE);
}

int main(void) {
    static char alternate[1 << 16], source[6000];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_guard, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    guard = pages + 4096;
    for (int i = 0; i < 6000; i++) source[i] = i % 251;

    mprotect(guard, 4096, PROT_NONE);
    char *to = pages, *from = source;
    long left = sizeof source;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(left) : : "memory");
    long done = sizeof source - seen[REG_RCX];
    assert(done <= 4096 && seen[REG_RDI] == (greg_t)(pages + done) && seen[REG_RSI] == (greg_t)(source + done));
    assert(left == 0 && memcmp(pages, source, sizeof source) == 0);

    mprotect(guard, 4096, PROT_NONE);
    call_on(guard + 4096);
    assert(seen[REG_RIP] == (greg_t)calling && seen[REG_RSP] == (greg_t)(guard + 4096));
    puts("resumed");
}
