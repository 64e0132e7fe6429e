// build: gcc -O2 -g -Wl,-z,now
// clone with unusual sets of flags: a process on a new stack, a process in shared memory, a thread with no TLS.
#define _GNU_SOURCE
#include <assert.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static _Alignas(16) char stack[1 << 16];
static volatile int written;

static int child(void *value) {
    written = (long)value;
    return 6;
}

static void start_process(int flags, long value) {
    int status;
    pid_t pid = clone(child, stack + sizeof stack, flags, (void *)value);
    assert(waitpid(pid, &status, __WALL) == pid && WEXITSTATUS(status) == 6);
    printf("%x: %d\n", flags, written);
}

int main(void) {
    start_process(SIGCHLD, 1);
    start_process(0, 2);
    start_process(CLONE_FILES | CLONE_FS | SIGCHLD, 3);
    start_process(CLONE_VM | SIGCHLD, 4);
    start_process(CLONE_VM | CLONE_SIGHAND | SIGCHLD, 5);
    start_process(CLONE_VM | CLONE_VFORK | SIGCHLD, 6);

    volatile pid_t tid;
    int flags = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    assert(clone(child, stack + sizeof stack, flags, (void *)7, &tid, NULL, &tid) > 0);
    for (pid_t seen; (seen = tid) != 0;) syscall(SYS_futex, &tid, FUTEX_WAIT, seen, NULL);
    assert(written == 7);
    assert(clone(child, stack + sizeof stack, CLONE_THREAD, NULL) == -1);
}
