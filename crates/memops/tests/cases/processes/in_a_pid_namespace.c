// build: gcc -O2 -g -fno-builtin
// The first process of a namespace is spared a signal that it does not handle, and what it spawns is recorded.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("spawned").bytes == 77
#define _GNU_SOURCE
#include <assert.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile kept;

__attribute__((noipa)) static void spawned(void) { kept = malloc(77); }

int main(int argc, char **argv) {
    if (argc > 1) return spawned(), 0;
    // Where both are forbidden, the rest runs in this namespace.
    if (unshare(CLONE_NEWPID) != 0) unshare(CLONE_NEWUSER | CLONE_NEWPID);
    if (fork() == 0) {
        if (getpid() == 1) raise(SIGTERM);
        pid_t child;
        assert(posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "again", NULL}, environ) == 0);
    }
    int status;
    wait(&status);
    return status != 0;
}
