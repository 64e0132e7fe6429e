// build: gcc -O2 -g -pthread
// The main thread builds one object before it creates the readers, and another while they wait for a flag.
// expect: view("sharing").lines == [] and member("table", "sum").reads >= 100000
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { ROUNDS = 50000 };
static _Alignas(64) struct early { volatile long scratch, result; } early;
static _Alignas(64) struct table { volatile long sum, scale; } table;
static _Alignas(64) atomic_int published;

static void *read_table(void *also_early) {
    long total = 0;
    while (!published) sched_yield();
    for (int i = 0; i < ROUNDS; i++) total += table.sum * table.scale;
    for (int i = 0; also_early && i < ROUNDS; i++) early.result = total;
    return NULL;
}

int main(void) {
    for (int i = 0; i < ROUNDS; i++) early.scratch = i;
    pthread_t a, b;
    pthread_create(&a, NULL, read_table, &a);
    pthread_create(&b, NULL, read_table, NULL);
    for (int i = 0; i < ROUNDS; i++) table.sum += i;
    published = 1;
    read_table(NULL);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
    for (int i = 0; i < ROUNDS; i++) early.scratch = i;
}
