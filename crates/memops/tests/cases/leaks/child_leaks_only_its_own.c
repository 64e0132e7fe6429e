// build: gcc -O1 -g -fno-builtin
// What a parent lost before a fork is one leak, not one in each process.
// record: --mode exact
// record: --mode light
// expect: leaked("definite", "in_parent") == 100 and leaked("definite", "in_child") == 3 * 200
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) static void in_parent(void) { *(volatile char *)malloc(100) = 0; }
__attribute__((noipa)) static void in_child(void) { *(volatile char *)malloc(200) = 0; }

int main(void) {
    in_parent();
    for (int i = 0; i < 3; i++)
        if (fork() == 0) return in_child(), 0;
    while (wait(NULL) > 0) {}
}
