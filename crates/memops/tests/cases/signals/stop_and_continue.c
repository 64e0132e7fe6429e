// build: gcc -O2 -g
// Job control reaches the parent, and a call that the stop interrupted carries on.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    int ends[2], status;
    char byte;
    assert(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        raise(SIGSTOP);
        _exit(read(ends[0], &byte, 1) == 1 ? byte : 1);
    }
    for (int i = 0; i < 3; i++) {
        assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
        kill(child, SIGCONT);
        assert(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
        usleep(5000);
        if (i < 2) kill(child, SIGSTOP);
    }
    assert(write(ends[1], "\x2a", 1) == 1 && waitpid(child, &status, 0) == child);
    printf("%d\n", WEXITSTATUS(status));
}
