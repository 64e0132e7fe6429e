// build: gcc -O2 -g
// `#!` scripts, one of them the interpreter of another, get the arguments that the kernel gives them.
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_script(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    assert(dprintf(file, "%s", text) > 0 && close(file) == 0);
}

static void run(const char *path) {
    if (fork() == 0) execlp(path, "ignored", "an argument", NULL), _exit(99);
    int status;
    wait(&status);
    assert(status == 0);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        for (int i = 0; i < argc; i++) printf("[%s]", argv[i]);
        return puts(""), 0;
    }
    write_script("inner", "#!./interpreter_scripts two words\n");
    write_script("outer", "#! ./inner -x\n");
    write_script("shell", "#!/bin/sh -e\necho \"$0 $1\"\n");
    write_script("bare", "echo \"no first line: $1\"\n");
    run("./inner"), run("./outer"), run("./shell"), run("./bare");
}
