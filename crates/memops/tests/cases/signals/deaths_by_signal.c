// build: gcc -O2 -g
// A parent sees the signal that ended its child, also where a handler exists but cannot run.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void leave(int signal) { _exit(1); }
static void fault(int signal) { *(volatile int *)8 = 0; }

static void blocked_fault(void) {
    sigset_t all;
    sigfillset(&all);
    signal(SIGSEGV, leave);
    sigprocmask(SIG_BLOCK, &all, NULL);
    fault(0);
}
static void ignored_fault(void) { signal(SIGSEGV, SIG_IGN), fault(0); }
static void fault_in_its_handler(void) { signal(SIGSEGV, fault), fault(0); }
static void no_stack_for_the_handler(void) {
    signal(SIGILL, leave);
    __asm__ volatile("mov $4096, %esp; ud2");
}
static void breakpoint(void) { __asm__ volatile("int3"); }
static void terminated(void) { raise(SIGTERM); }
static void broken_pipe(void) {
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    if (pipe(ends) == 0 && close(ends[0]) == 0) _exit(write(ends[1], "", 1));
}

int main(void) {
    void (*const deaths[])(void) = {blocked_fault, ignored_fault, fault_in_its_handler, no_stack_for_the_handler,
                                    breakpoint,    terminated,    broken_pipe,          abort};
    const int expected[] = {SIGSEGV, SIGSEGV, SIGSEGV, SIGSEGV, SIGTRAP, SIGTERM, SIGPIPE, SIGABRT};
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) deaths[i](), _exit(0);
        int status;
        wait(&status);
        dprintf(1, "%d: %d\n", i, WTERMSIG(status));
        assert(WIFSIGNALED(status) && WTERMSIG(status) == expected[i]);
    }
}
