// build: gcc -O2 -g
// sigsuspend, ppoll, pselect and epoll_pwait run the handler under their own mask, then put the old one back.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <ucontext.h>

static volatile int handled;

static void print_mask(const char *label, const sigset_t *mask) {
    printf(" %s=%d%d%d", label, sigismember(mask, SIGUSR1), sigismember(mask, SIGUSR2), sigismember(mask, SIGHUP));
}

static void print_current_mask(const char *label) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    print_mask(label, &mask);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    handled++;
    print_current_mask("handler");
    print_mask("saved", &((ucontext_t *)context)->uc_sigmask);
}

int main(void) {
    sigset_t usual, waiting;
    sigemptyset(&usual), sigaddset(&usual, SIGUSR1), sigaddset(&usual, SIGHUP);
    sigemptyset(&waiting), sigaddset(&waiting, SIGUSR2);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    int poller = epoll_create1(0);
    struct epoll_event event;
    for (int call = 0; call < 4; call++) {
        raise(SIGUSR1);
        assert(handled == call);
        int result = call == 0   ? sigsuspend(&waiting)
                     : call == 1 ? ppoll(NULL, 0, NULL, &waiting)
                     : call == 2 ? pselect(0, NULL, NULL, NULL, NULL, &waiting)
                                 : epoll_pwait(poller, &event, 1, -1, &waiting);
        assert(result == -1 && errno == EINTR && handled == call + 1);
        print_current_mask("after");
        puts("");
    }
}
