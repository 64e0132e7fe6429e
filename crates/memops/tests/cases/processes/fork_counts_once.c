// build: gcc -O2 -g
// A forked child adds its own accesses, and does not repeat its parent's.
// expect: member("ledger", "before").writes == 1000 and member("ledger", "in_child").writes == 20 * 50
// expect: member("ledger", "after").writes == 300 and len(view("summary").processes) == 21
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct ledger { volatile long before, in_child, after; };

__attribute__((noipa)) static void work(struct ledger *ledger) {
    for (int i = 0; i < 1000; i++) ledger->before = i;
    for (int child = 0; child < 20; child++) {
        if (fork() != 0) continue;
        for (int i = 0; i < 50; i++) ledger->in_child = i;
        _exit(0);
    }
    while (wait(NULL) > 0) {}
    for (int i = 0; i < 300; i++) ledger->after = i;
}

int main(void) { work(malloc(sizeof(struct ledger))); }
