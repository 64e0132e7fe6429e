// build: gcc -O2 -g -fno-builtin
// Past 64 programs the short ones are added up. Every total stays exact, and the peak is that of the moment.
// record: --mode exact
// expect: len(view("summary").processes) == 101 and view("summary").complete and warned("are added up")
// expect: member("ticket", "number").writes == 100 and site("serve").blocks == 100
// expect: 100000 <= view("heap").totals.peak_bytes < 200000
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct ticket {
    long number;
    char text[99992];
};

struct ticket *volatile current;

__attribute__((noipa)) static void serve(long number) {
    struct ticket *ticket = malloc(sizeof *ticket);
    ticket->number = number;
    current = ticket;
}

int main(void) {
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) serve(i), _exit(0);
        wait(NULL);
    }
}
