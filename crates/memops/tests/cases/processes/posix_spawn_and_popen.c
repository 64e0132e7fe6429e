// build: gcc -O2 -g -fno-builtin
// build: musl-gcc -O2 -g -fno-builtin -static
// Spawned children get their file actions and are recorded; a missing program is reported to the caller.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("in_child").blocks == 3
#include <assert.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char **environ;
__attribute__((noipa)) static void in_child(void) { free(malloc(100)); __asm__ volatile(""); }

int main(int argc, char **argv) {
    if (argc > 1) return in_child(), dprintf(9, "child %s\n", argv[1]), 5;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, 1, 9);
    pid_t child;
    int status;
    for (int i = 0; i < 3; i++) {
        assert(posix_spawn(&child, argv[0], &actions, NULL, (char *[]){"name", "abc" + i, NULL}, environ) == 0);
        assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
    }
    assert(posix_spawn(&child, "./missing", NULL, NULL, argv, environ) == ENOENT);
    assert(WEXITSTATUS(system("exit 9")) == 9);
    char line[32];
    FILE *pipe = popen("echo piped | tr a-z A-Z", "r");
    fputs(fgets(line, sizeof line, pipe), stdout);
    return pclose(pipe);
}
