// build: gcc -O2 -g
// status: 138
// SA_NODEFER lets a handler nest, its absence defers, and after SA_RESETHAND the second signal kills.
#include <assert.h>
#include <signal.h>
#include <stdio.h>

static volatile int calls, depth, deepest;

static void raise_again(int signal) {
    if (++depth > deepest) deepest = depth;
    if (++calls < 5) raise(signal);
    depth--;
}

static int depth_with(int flags) {
    calls = deepest = 0;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = raise_again, .sa_flags = flags}, NULL);
    raise(SIGUSR2);
    assert(calls == 5);
    return deepest;
}

static void once(int signal) {
    struct sigaction now;
    sigaction(signal, NULL, &now);
    assert(now.sa_handler == SIG_DFL);
    puts("once");
}

int main(void) {
    assert(depth_with(SA_NODEFER) == 5 && depth_with(0) == 1);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = once, .sa_flags = SA_RESETHAND}, NULL);
    raise(SIGUSR1);
    fflush(stdout);
    raise(SIGUSR1);
}
