// build: gcc -O2 -g
// What a core dump would hold: at the signal that ends it, a process has its own registers, and not the agent's.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

extern char faulting[];

int main(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        __asm__ volatile("mov $9, %r9; mov $11, %r11; mov $12, %r12; .globl faulting; faulting: movl $0, 8");
    }
    int status;
    struct user_regs_struct last;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        ptrace(PTRACE_GETREGS, child, 0, &last);
        ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status));
    }
    assert(WTERMSIG(status) == SIGSEGV && last.rip == (unsigned long)faulting);
    printf("%llu %llu %llu\n", last.r9, last.r11, last.r12);
}
