// build: gcc -O2 -g -pthread
// record: --no-cache-model
// Sharing and its advice need no cache model, and what only the model measures is null.
// expect: [(line.kind, line.evidence, line.transfers) for line in view("sharing").lines] == [("false", "potential", None)]
// expect: advice("ring").order == ["head", "pushes", "tail", "pops"] and advice("ring").l1_misses_after is None
// expect: advice("ring").proposals[0].size == 128 and "_Alignas(64) volatile long int tail;" in text("advice")
#include <pthread.h>

static _Alignas(64) struct ring { volatile long head, tail, pushes, pops; } ring;

static void *pop(void *unused) {
    for (int i = 0; i < 50000; i++) ring.tail++, ring.pops++;
    return unused;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, pop, NULL);
    for (int i = 0; i < 50000; i++) ring.head++, ring.pushes++;
    pthread_join(other, NULL);
}
