// build: gcc -O2 -g -fno-builtin
// With --wait-all, a daemon is followed through an exec that comes after the command has ended.
// record: --mode exact --wait-all
// record: --mode light --wait-all
// status: 4
// expect: view("summary").complete and site("serve").blocks == 25
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *kept[25];
__attribute__((noipa)) static void serve(void) { for (int i = 0; i < 25; i++) kept[i] = malloc(64); }

int main(int argc, char **argv) {
    if (argc > 1) return serve(), puts("served"), 0;
    int alive[2];
    assert(pipe(alive) == 0);
    if (fork() != 0) return 4;
    setsid();
    if (fork() != 0) _exit(0);
    char byte;
    close(alive[1]);
    assert(read(alive[0], &byte, 1) == 0);
    usleep(100000);
    execl(argv[0], argv[0], "daemon", NULL);
}
