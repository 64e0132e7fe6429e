// build: gcc -O2 -g -fno-builtin
// A failed exec returns its own error, and the process is still followed, with its handlers and with no tracer.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("afterwards").blocks == 1
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void *kept;
__attribute__((noipa)) static void afterwards(int signal) { kept = malloc(10); }

int main(int argc, char **argv) {
    signal(SIGUSR1, afterwards);
    int file = open("garbage", O_WRONLY | O_CREAT, 0755);
    assert(write(file, "\177ELF???", 7) == 7 && close(file) == 0);
    assert(execv("./missing", argv) == -1 && errno == ENOENT);
    assert(execv(".", argv) == -1 && errno == EACCES);
    assert(execv("./garbage", argv) == -1 && errno == ENOEXEC);
    assert(syscall(SYS_execve, 8, argv, NULL) == -1 && errno == EFAULT);
    assert(syscall(SYS_execve, argv[0], 8, NULL) == -1 && errno == EFAULT);
    raise(SIGUSR1);
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (strstr(line, "TracerPid") || strstr(line, "SigBlk")) fputs(line, stdout);
}
