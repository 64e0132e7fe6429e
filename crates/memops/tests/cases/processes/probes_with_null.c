// build: gcc -O2 -g
// Libraries ask whether the kernel has a call by passing it a null pointer, often with every signal blocked.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void show(long result) { printf("%ld %d\n", result, errno); }

int main(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    show(syscall(SYS_clone3, NULL, 0));
    show(syscall(SYS_clone3, NULL, 64));
    show(syscall(SYS_seccomp, 1, 0, NULL));
    show(syscall(SYS_execve, NULL, NULL, NULL));
    show(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, 8));
}
