// build: gcc -O2 -g
// Only SA_ONSTACK handlers use the alternate stack; it is busy meanwhile, unless SS_AUTODISARM set it aside.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define AUTODISARM (int)(1u << 31)
static char area[1 << 17];

static void describe(int signal, siginfo_t *info, void *context) {
    stack_t now, *saved = &((ucontext_t *)context)->uc_stack;
    sigaltstack(NULL, &now);
    int inside = (char *)&now >= area && (char *)&now < area + sizeof area;
    int busy = sigaltstack(&now, NULL) != 0 && errno == EPERM;
    printf("%d: inside %d, flags %x, busy %d, saved %d %x\n", signal, inside, now.ss_flags, busy, saved->ss_sp == area, saved->ss_flags);
    if (signal == SIGUSR1) raise(SIGUSR2);
}

int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = describe, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = describe, .sa_flags = SA_SIGINFO}, NULL);
    const int flags[] = {0, AUTODISARM, SS_DISABLE};
    for (int i = 0; i < 3; i++) {
        stack_t stack = {.ss_sp = area, .ss_size = sizeof area, .ss_flags = flags[i]};
        sigaltstack(&stack, NULL);
        raise(SIGUSR1);
        raise(SIGUSR2);
        sigaltstack(NULL, &stack);
        printf("afterwards %x\n", stack.ss_flags);
    }
}
