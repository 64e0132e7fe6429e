// build: gcc -O2 -g
// A signal breaks into loops of every kind of branch, and its context points into the loop, as profilers expect.
#define _GNU_SOURCE
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <ucontext.h>

extern char loops_start[], loops_end[];
void direct(void), conditional(void), indirect(void), returning(void), counted(void);
volatile char entered;
__asm__(".text\nloops_start:\n"
        "direct: movb $1, entered(%rip)\n1: jmp 1b\n"
        "conditional: movb $1, entered(%rip); stc\n1: jc 1b\n"
        "indirect: movb $1, entered(%rip); lea 1f(%rip), %rax\n1: jmp *%rax\n"
        "returning: movb $1, entered(%rip); lea 1f(%rip), %rax\n1: push %rax; ret\n"
        "counted: movb $1, entered(%rip); xor %ecx, %ecx\n1: loop 1b\n"
        "loops_end:");

static sigjmp_buf out;

static void leave(int signal, siginfo_t *info, void *context) {
    if (!entered) return;
    entered = 0;
    char *rip = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    assert(rip >= loops_start && rip < loops_end);
    siglongjmp(out, 1);
}

int main(void) {
    void (*const loops[])(void) = {direct, conditional, indirect, returning, counted};
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = leave, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (volatile int i = 0; i < 25; i++)
        if (!sigsetjmp(out, 1)) loops[i % 5]();
    puts("left");
}
