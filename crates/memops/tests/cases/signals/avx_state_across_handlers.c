// build: gcc -O2 -g
// requires: cpu:avx
// Every ymm register survives timer signals whose handler overwrites them all.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#define EACH(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"
#define LOAD(from) EACH("vmovdqu 32 * \\n + " from "(%rip), %ymm\\n")
#define STORE(to) EACH("vmovdqu %ymm\\n, 32 * \\n + " to "(%rip)")

unsigned char before[512], after[512], noise[512];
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
