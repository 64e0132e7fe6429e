// build: gcc -O2 -g
// Parent and child take turns on one memory. Each access counts once, and for the object that is there at the time.
// expect: member("before", "value").writes == 2 * 20 and member("after", "value").writes == 20
// expect: shared("false") == [] and shared("true") == []
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct before { volatile long value; char room[8000]; };
struct after { char room[8000]; volatile long value; };

__attribute__((noipa)) static void set_before(struct before *before) { before->value = 1; }
__attribute__((noipa)) static void set_after(struct after *after) { after->value = 1; }

int main(void) {
    for (int i = 0; i < 20; i++) {
        struct before *before = malloc(sizeof *before);
        set_before(before);
        if (vfork() == 0) {
            set_before(before);
            _exit(0);
        }
        wait(NULL);
        free(before);
        struct after *after = malloc(sizeof *after);
        set_after(after);
        free(after);
    }
}
