// build: gcc -O2 -g -pthread
// Each sample lands on the load of an innocent neighbour, one instruction after the contended member's.
// record: --mode sample --timer
// expect: set(m.place for m in view("members", "--top", "2").members) == {"stats::sent", "stats::received"}
// expect: member("stats", "sent").samples + member("stats", "received").samples > 0.7 * type_("stats").samples > 100
#include "burn.h"
#include <pthread.h>
#include <stdlib.h>

struct stats { long sent, received; volatile long send_limit, receive_limit; };

static void *sender(void *argument) {
    struct stats *stats = argument;
    FOR_MILLISECONDS(300) for (int i = 0; i < 100000; i++) {
        __atomic_fetch_add(&stats->sent, 1, __ATOMIC_RELAXED);
        (void)stats->send_limit;
    }
    return NULL;
}

static void *receiver(void *argument) {
    struct stats *stats = argument;
    FOR_MILLISECONDS(300) for (int i = 0; i < 100000; i++) {
        __atomic_fetch_add(&stats->received, 1, __ATOMIC_RELAXED);
        (void)stats->receive_limit;
    }
    return NULL;
}

int main(void) {
    struct stats *stats = aligned_alloc(64, 64);
    *stats = (struct stats){0};
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, sender, stats);
    pthread_create(&threads[1], NULL, receiver, stats);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    free(stats);
}
