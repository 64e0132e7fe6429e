// build: gcc -O2 -g
// A vfork child writes its parent's memory, but has signal handlers of its own.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int written, handled;
static void count(int signal) { handled++; }

int main(int argc, char **argv) {
    if (argc > 1) return 7;
    signal(SIGUSR1, count);
    for (volatile int round = 1; round <= 10; round++) {
        if (vfork() == 0) {
            written = round;
            signal(SIGUSR1, SIG_DFL);
            if (round % 2) execl(argv[0], argv[0], "child", NULL);
            _exit(3);
        }
        assert(written == round);
        int status;
        wait(&status);
        raise(SIGUSR1);
        printf("%d %d\n", WEXITSTATUS(status), handled);
    }
}
