// build: gcc -O2 -g -pthread
// Two workers take turns with a buffer that is larger than the cache, as with a context from a pool. On its first line
// they happen to use different bytes.
// expect: not any(any(place.startswith("context::") for place in line.members) for line in view("sharing").lines)
// expect: member("context", "odd").writes == 15000
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

static struct context { volatile long even, odd; _Alignas(64) volatile long sum; volatile char window[1 << 17]; } *context;
static _Alignas(64) atomic_long turn;

__attribute__((noipa)) static void job(struct context *context, long odd) {
    for (int i = 0; i < 5000; i++) if (odd) context->odd = i; else context->even = i;
    for (int i = 0; i < 5000; i++) context->sum++;
    for (int i = 0; i < 1 << 17; i += 64) context->window[i] = 1;
}

static void *work(void *first) {
    for (long own = (long)first; own < 6; own += 2, turn++) {
        while (turn != own) sched_yield();
        job(context, own % 2);
    }
    return NULL;
}

int main(void) {
    context = aligned_alloc(64, sizeof *context);
    pthread_t other;
    pthread_create(&other, NULL, work, (void *)1);
    work(NULL);
    pthread_join(other, NULL);
}
