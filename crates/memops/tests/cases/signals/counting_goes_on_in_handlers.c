// build: gcc -O2 -g
// Handlers are counted, and so is what follows a siglongjmp out of one.
// expect: member("tally", "in_handler").writes == 300 and member("tally", "after_jump").writes == 300
// expect: member("tally", "never").writes == 0
#include <setjmp.h>
#include <signal.h>

volatile struct tally { long in_handler, after_jump, never; } tally;
static sigjmp_buf back;

static void jump(int signal) {
    tally.in_handler = signal;
    siglongjmp(back, 1);
}

int main(void) {
    signal(SIGUSR1, jump);
    for (volatile int i = 0; i < 300; i++) {
        if (!sigsetjmp(back, 1)) {
            raise(SIGUSR1);
            tally.never = 1;
        }
        tally.after_jump = i;
    }
}
