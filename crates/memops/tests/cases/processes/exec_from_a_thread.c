// build: gcc -O2 -g -pthread
// A thread other than the first can exec, here by descriptor. The new image keeps the mask, pending signals and
// ignored signals, and loses the handlers.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void handler(int signal) {}
static void *spin(void *unused) { for (;;) {} }

static void *replace(void *path) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGHUP), sigaddset(&set, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    raise(SIGHUP);
    fexecve(open(path, O_RDONLY | O_CLOEXEC), (char *[]){"second", "image", NULL}, environ);
    _exit(1);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        sigset_t mask, pending;
        sigprocmask(SIG_BLOCK, NULL, &mask), sigpending(&pending);
        assert(sigismember(&mask, SIGSEGV) && !sigismember(&mask, SIGTRAP) && sigismember(&pending, SIGHUP));
        assert(signal(SIGUSR1, SIG_DFL) == SIG_IGN && signal(SIGBUS, SIG_DFL) == SIG_IGN);
        assert(signal(SIGUSR2, SIG_DFL) == SIG_DFL && gettid() == getpid());
        return puts(argv[0]), 0;
    }
    signal(SIGUSR1, SIG_IGN), signal(SIGBUS, SIG_IGN), signal(SIGUSR2, handler);
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    pthread_create(&thread, NULL, replace, argv[0]);
    for (;;) pause();
}
