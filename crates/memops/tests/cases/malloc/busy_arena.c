// build: gcc -O2 -g -fno-builtin -pthread
// malloc_stats() writes while it holds the only arena, so a new thread waits between two probes, on the arena's lock.
// libc: probed
// record: --mode light
// expect: events("memory_arena_reuse_wait") == 1 and events("memory_arena_reuse") == 1
// expect: view("malloc").arena_lock_waits >= 1 and view("malloc").arena_reuse_wait_ns > 0
// expect: [arena.threads for arena in view("malloc").arenas] == [2]
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t held;
static volatile int *arena_lock;

static ssize_t stall(void *cookie, const char *text, size_t length) {
    static int calls;
    if (calls++ == 0) {
        sem_post(&held);
        // The lock's word is 2 once a thread waits for it.
        while (*arena_lock != 2) usleep(1000);
        usleep(50000);
    }
    return length;
}

static void *worker(void *unused) {
    sem_wait(&held);
    free(malloc(5000));
    return unused;
}

int main(void) {
    mallopt(M_ARENA_MAX, 1);
    // The only free chunk points at the arena's unsorted bin, which is 96 bytes into it.
    char *volatile *block = malloc(5000), *above = malloc(5000);
    free((void *)block);
    arena_lock = (volatile int *)(block[0] - 96);
    pthread_t thread;
    sem_init(&held, 0, 0);
    pthread_create(&thread, NULL, worker, above);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = stall});
    setbuf(stderr, NULL);
    malloc_stats();
    return pthread_join(thread, NULL);
}
