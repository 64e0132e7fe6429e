// build: gcc -O2 -g -fno-builtin -pthread
// build: clang -O0 -g -fno-builtin -pthread
// The callers of exit still hold their blocks, also when the main thread has finished and others are busy in realloc.
// record: --mode exact
// record: --mode light
// expect: [leak.bytes for leak in view("leaks").leaks] == [77]
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

static _Atomic int resized;

static void *resize(void *unused) {
    void **table = calloc(100, sizeof *table);
    for (int i = 0; i < 100; i++) table[i] = malloc(10);
    for (unsigned turn = 0;; turn++, resized++) table = realloc(table, 800 + turn % 2 * 5000);
}

__attribute__((noipa)) static void lose_one(void) { *(volatile char *)malloc(77) = 0; }

__attribute__((noipa)) static void descend(int depth) {
    void *held = malloc(1000);
    if (depth == 0) {
        while (resized < 100) sched_yield();
        void (*volatile leave)(int) = exit;
        leave(0);
    }
    descend(depth - 1);
    free(held);
}

static void *work(void *main_thread) {
    pthread_join((pthread_t)main_thread, NULL);
    return descend(5), NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, resize, NULL);
    lose_one();
    pthread_create(&thread, NULL, work, (void *)pthread_self());
    pthread_exit(NULL);
}
