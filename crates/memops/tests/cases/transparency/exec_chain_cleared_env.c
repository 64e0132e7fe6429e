// build: gcc -O2 -g
// status: 23
// A failed exec, then a chain of execs with an empty or exact environment; masks, dispositions and pid carry over.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void on_hangup(int sig) { (void)sig; }

static void report(int stage, const char *first_pid) {
    sigset_t mask;
    struct sigaction pipe_action, hup_action;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaction(SIGPIPE, NULL, &pipe_action);
    sigaction(SIGHUP, NULL, &hup_action);
    printf("stage %d: same pid %d, USR1 blocked %d, USR2 blocked %d, PIPE ignored %d, HUP default %d, env [",
           stage, atoi(first_pid) == getpid(), sigismember(&mask, SIGUSR1), sigismember(&mask, SIGUSR2),
           pipe_action.sa_handler == SIG_IGN, hup_action.sa_handler == SIG_DFL);
    for (char **e = environ; *e; e++) printf(" %s", *e);
    puts(" ]");
}

int main(int argc, char **argv) {
    int stage = argc > 2 ? atoi(argv[1]) : 0;
    char *empty[] = {NULL}, *exact[] = {"LANG=C", "MODE=batch", NULL}, *next, *pid;
    if (asprintf(&next, "%d", stage + 1) < 0 || asprintf(&pid, "%d", getpid()) < 0) return 1;
    char *args[] = {argv[0], next, pid, NULL};

    if (stage == 0) {
        sigset_t mask;
        sigemptyset(&mask);
        sigaddset(&mask, SIGUSR1);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        signal(SIGPIPE, SIG_IGN);
        signal(SIGHUP, on_hangup);
        execve("/nonexistent/program", args, empty);
        printf("missing program: ENOENT %d\n", errno == ENOENT);
    } else {
        report(stage, argv[2]);
    }
    fflush(stdout);
    switch (stage) {
    case 0: execve(argv[0], args, empty); break;
    case 1: execve(argv[0], args, exact); break;
    case 2: fexecve(open(argv[0], O_RDONLY | O_CLOEXEC), args, empty); break;
    default: execle("/bin/sh", "sh", "-c", "echo shell sees $MODE; exit 23", NULL, exact);
    }
    printf("exec failed in stage %d\n", stage);
    return 1;
}
