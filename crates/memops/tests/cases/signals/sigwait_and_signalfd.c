// build: gcc -O2 -g
// A blocked signal stays pending in the kernel for sigpending, sigwaitinfo and signalfd, fault signals included.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void never(int signal) { abort(); }

int main(void) {
    const int signals[] = {SIGUSR1, SIGTERM, SIGSEGV, SIGBUS, SIGTRAP, SIGSYS, SIGRTMAX};
    for (int i = 0; i < 7; i++) {
        sigset_t set, pending;
        sigemptyset(&set), sigaddset(&set, signals[i]);
        signal(signals[i], never);
        sigprocmask(SIG_BLOCK, &set, NULL);

        kill(getpid(), signals[i]);
        sigpending(&pending);
        siginfo_t info;
        assert(sigismember(&pending, signals[i]) && sigwaitinfo(&set, &info) == signals[i]);

        kill(getpid(), signals[i]);
        struct signalfd_siginfo record;
        assert(read(signalfd(-1, &set, SFD_NONBLOCK), &record, sizeof record) == sizeof record);
        printf("%d %d %d\n", record.ssi_signo, record.ssi_code, info.si_code);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
    }
}
