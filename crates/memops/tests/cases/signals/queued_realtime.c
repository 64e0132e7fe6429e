// build: gcc -O2 -g
// Real-time signals queue with their values, and arrive in the kernel's order when unblocked together.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static int values[200];
static volatile int count;

static void note(int signal, siginfo_t *info, void *context) {
    assert(info->si_code == SI_QUEUE && info->si_pid == getpid());
    values[count++] = info->si_value.sival_int;
}

// With `exclusive`, each handler blocks the others; without, the kernel stacks their frames.
static void send_burst(int exclusive) {
    const int signals[] = {SIGRTMAX, SIGRTMIN + 1, SIGRTMIN, SIGUSR1};
    struct sigaction action = {.sa_sigaction = note, .sa_flags = SA_SIGINFO};
    sigset_t all, old;
    sigfillset(&all);
    if (exclusive) action.sa_mask = all;
    for (int i = 0; i < 4; i++) sigaction(signals[i], &action, NULL);
    sigprocmask(SIG_BLOCK, &all, &old);
    count = 0;
    for (int i = 0; i < 120; i++) assert(sigqueue(getpid(), signals[i % 4], (union sigval){.sival_int = i}) == 0);
    sigprocmask(SIG_SETMASK, &old, NULL);
    assert(count == 91);
    for (int i = 0; i < count; i++) printf("%d ", values[i]);
    puts("");
}

int main(void) {
    send_burst(1);
    send_burst(0);
}
