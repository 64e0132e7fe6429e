// build: gcc -O2 -g
// A filter judges the program's calls and none of the agent's, also after an exec. So does strict mode.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define ANSWER(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, action)

static void stand_in(int signal, siginfo_t *information, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    assert(information->si_syscall == SYS_getppid && information->si_call_addr == (void *)registers[REG_RIP]);
    registers[REG_RAX] = 12345;
}

static int signal_that_ended_child(void) {
    int status;
    wait(&status);
    return WTERMSIG(status);
}

int main(int argc, char **argv) {
    if (argc > 1) return dprintf(1, "still filtered: %d\n", syscall(SYS_gettid) == -1 && errno == EACCES) < 0;
    if (fork() == 0) {
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        write(1, "strict\n", 7);
        _exit(getppid());
    }
    assert(signal_that_ended_child() == SIGKILL);

    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ANSWER(getppid, SECCOMP_RET_TRAP),
        ANSWER(gettid, SECCOMP_RET_ERRNO | EACCES),
        ANSWER(vfork, SECCOMP_RET_ERRNO | EACCES),
        ANSWER(getpid, SECCOMP_RET_KILL_PROCESS),
        ANSWER(futex, SECCOMP_RET_KILL_PROCESS),
        ANSWER(shmat, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = stand_in, .sa_flags = SA_SIGINFO}, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof steps / sizeof *steps, steps}) == 0);
    assert(getppid() == 12345 && vfork() == -1 && errno == EACCES);
    if (fork() == 0) prctl(PR_SET_DUMPABLE, 0), _exit(getpid());
    assert(signal_that_ended_child() == SIGSYS);
    execl(argv[0], argv[0], "again", NULL);
}
