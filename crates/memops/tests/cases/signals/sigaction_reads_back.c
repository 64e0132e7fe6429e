// build: gcc -O2 -g
// sigaction, sigprocmask and sigaltstack show only what the program set, and refuse what the kernel refuses.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void handler(int signal) {}
#define SHOW(call) (errno = 0, result = (call), printf("%s: %ld %d\n", #call, result, errno))

int main(void) {
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction set = {.sa_handler = handler, .sa_flags = signal % 2 ? SA_RESTART : SA_ONSTACK}, first, second;
        sigaddset(&set.sa_mask, SIGHUP);
        if (sigaction(signal, &set, &first) != 0) {
            printf("%d refused\n", signal);
            continue;
        }
        sigaction(signal, &first, &second);
        assert(first.sa_handler == SIG_DFL || first.sa_handler == SIG_IGN);
        assert(second.sa_handler == handler && sigismember(&second.sa_mask, SIGHUP) && !sigismember(&second.sa_mask, SIGINT));
        printf("%d %x %x\n", signal, first.sa_flags, second.sa_flags);
    }
    stack_t stack;
    sigaltstack(NULL, &stack);
    assert(stack.ss_flags == SS_DISABLE && stack.ss_sp == NULL);

    long result, words[4] = {0};
    SHOW(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, 8));
    SHOW(syscall(SYS_rt_sigaction, SIGUSR1, NULL, 8, 8));
    SHOW(syscall(SYS_rt_sigaction, SIGUSR1, words, NULL, 4));
    SHOW(syscall(SYS_rt_sigaction, 0, NULL, words, 8));
    SHOW(syscall(SYS_rt_sigaction, 65, NULL, words, 8));
    SHOW(syscall(SYS_rt_sigprocmask, 99, words, NULL, 8));
    SHOW(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8));
    SHOW(syscall(SYS_sigaltstack, 8, NULL));
    SHOW(sigaltstack(&(stack_t){.ss_sp = words, .ss_size = sizeof words}, NULL));
}
