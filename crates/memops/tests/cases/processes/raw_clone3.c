// build: gcc -O2 -g
// clone3 gives its child the caller's registers on a new stack, and can reset its signal handlers.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static _Alignas(16) char stack[1 << 14];
static void ignore(int signal) {}

// The child exits with 40 + the distance from its stack pointer to `top`.
long start(struct clone_args *arguments, long size, char *top);
__asm__(".text\nstart: mov $40, %r8d; mov $435, %eax; syscall; test %rax, %rax; jz 1f; ret\n"
        "1: sub %rsp, %rdx; lea (%rdx,%r8), %rdi; mov $60, %eax; syscall");

static int status_of(long pid) {
    int status;
    assert(pid > 0 && waitpid(pid, &status, 0) == pid);
    return status;
}

int main(void) {
    struct clone_args on_stack = {.flags = CLONE_VM, .exit_signal = SIGCHLD, .stack = (long)stack, .stack_size = sizeof stack};
    long pid = start(&on_stack, sizeof on_stack, stack + sizeof stack);
    if (pid == -ENOSYS) return puts("no clone3 here"), 0;
    assert(WEXITSTATUS(status_of(pid)) == 40);
    assert(start(&on_stack, 8, NULL) == -EINVAL && start((void *)8, sizeof on_stack, NULL) == -EFAULT);

    signal(SIGUSR1, ignore);
    struct clone_args cleared = {.flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD};
    pid = syscall(SYS_clone3, &cleared, sizeof cleared);
    if (pid == 0) kill(getpid(), SIGUSR1), _exit(0);
    assert(WTERMSIG(status_of(pid)) == SIGUSR1);
    puts("cloned");
}
