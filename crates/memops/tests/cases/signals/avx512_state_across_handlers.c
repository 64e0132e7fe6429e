// build: gcc -O2 -g
// requires: cpu:avx512bw
// Every zmm register survives timer signals whose handler overwrites them all.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#define EACH(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"
#define LOAD(from) EACH("vmovdqu64 64 * \\n + " from "(%rip), %zmm\\n") ".irp n,0,1,2,3,4,5,6,7\n kmovq 2048 + 8 * \\n + " from "(%rip), %k\\n\n.endr\n"
#define STORE(to) EACH("vmovdqu64 %zmm\\n, 64 * \\n + " to "(%rip)") ".irp n,0,1,2,3,4,5,6,7\n kmovq %k\\n, 2048 + 8 * \\n + " to "(%rip)\n.endr\n"

unsigned char before[2112], after[2112], noise[2112];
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
