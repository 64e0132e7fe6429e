// build: gcc -O2 -g -fno-builtin -pthread
// A pause stops counting in every thread, also in code that has already run; allocations are still tracked.
// expect: member("meter", "value").writes == 100 + 3 + 20
// expect: site("while_paused").blocks == 1 and site("while_paused").written_bytes == 8
#include <memops.h>
#include <pthread.h>
#include <stdlib.h>

struct meter { volatile long unused, value; } meter;
static pthread_barrier_t step;
volatile long *block;

__attribute__((noipa)) static void tick(int times) { for (int i = 0; i < times; i++) meter.value = i; }
__attribute__((noipa)) static void while_paused(void) { block = malloc(8), *block = 1; }

static void *other(void *unused) {
    pthread_barrier_wait(&step);
    tick(5000);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    tick(20);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&thread, NULL, other, NULL);
    tick(100);
    MEMOPS_PAUSE();
    pthread_barrier_wait(&step);
    tick(7000);
    while_paused();
    pthread_barrier_wait(&step);
    MEMOPS_RESUME();
    tick(3);
    *block = 2;
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
}
