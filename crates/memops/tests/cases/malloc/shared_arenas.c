// build: gcc -O2 -g -fno-builtin -pthread
// Threads beyond the limit share arenas, and a thread that only frees gets one too. A forked child counts only its own events.
// record: --mode light
// expect: len(view("malloc").arenas) == 3 and sum(arena.threads for arena in view("malloc").arenas) == 7
// expect: events("memory_arena_new") == 2 and events("memory_arena_reuse") == 4 and events("memory_mallopt") == 1
// expect: near(sum(arena.live_bytes for arena in view("malloc").arenas), 5 * 100000, 0.05)
// expect: view("malloc").processes == 2 and view("malloc").ledger.stacks > 6 * 200000
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t ready;
void *volatile kept;

static void *worker(void *given) {
    char scratch[200000];
    memset(scratch, 1, sizeof scratch);
    if (given) free(given);
    else kept = memset(malloc(100000), 1, 100000);
    sem_post(&ready);
    pause();
    return NULL;
}

int main(void) {
    pthread_t thread;
    mallopt(M_ARENA_MAX, 3);
    if (fork() == 0) _exit(0);
    wait(NULL);
    sem_init(&ready, 0, 0);
    for (int i = 0; i < 6; i++) {
        pthread_create(&thread, NULL, worker, i ? NULL : malloc(10));
        sem_wait(&ready);
    }
}
