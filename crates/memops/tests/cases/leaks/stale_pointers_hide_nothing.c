// build: gcc -O1 -g -fno-builtin -pthread
// A pointer left in a dead frame, a freed block or a finished thread's stack holds nothing. A lost cycle has one definite block.
// record: --mode exact
// record: --mode light
// expect: leaked("definite", "in_dead_frames") == 111 and leaked("definite", "in_a_freed_block") == 222
// expect: leaked("definite", "in_a_finished_thread") == 333
// expect: leaked("definite", "in_a_cycle") == 48 and leaked("indirect", "in_a_cycle") == 2 * 48
#include <pthread.h>
#include <stdlib.h>

// Covers the part of the stack that exit() will use, and much more, with copies.
__attribute__((noipa)) static void in_dead_frames(void) {
    void *volatile copies[2000], *block = malloc(111);
    for (int i = 0; i < 2000; i++) copies[i] = block;
}

__attribute__((noipa)) static void in_a_freed_block(void) {
    void *volatile *holder = malloc(200);
    holder[10] = malloc(222);
    free((void *)holder);
}

static void *in_a_finished_thread(void *unused) {
    void *volatile copies[2000], *block = malloc(333);
    for (int i = 0; i < 2000; i++) copies[i] = block;
    return NULL;
}

__attribute__((noipa)) static void in_a_cycle(void) {
    void *volatile *ring[3];
    for (int i = 0; i < 3; i++) ring[i] = calloc(1, 48);
    for (int i = 0; i < 3; i++) *ring[i] = (void *)ring[(i + 1) % 3];
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_a_finished_thread, NULL);
    pthread_join(thread, NULL);
    in_a_cycle(), in_a_freed_block(), in_dead_frames();
}
