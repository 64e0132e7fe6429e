// Spins with STATE_BYTES of registers loaded, under a handler that overwrites them. The case defines LOAD and STORE.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

unsigned char before[STATE_BYTES], after[STATE_BYTES], noise[STATE_BYTES];
volatile int ticks;
void spin(void), overwrite(void);
__asm__(".text\nspin:\n" LOAD("before") "1: cmpl $20, ticks(%rip)\n jl 1b\n" STORE("after") "ret\n"
        "overwrite:\n" LOAD("noise") "ret");

static void on_tick(int signal) {
    overwrite();
    ticks++;
}

int main(void) {
    for (unsigned i = 0; i < sizeof before; i++) before[i] = i * 7 + i / 256, noise[i] = ~before[i];
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    spin();
    signal(SIGALRM, SIG_IGN);
    assert(memcmp(before, after, sizeof before) == 0);
    puts("kept");
}
