// build: gcc -O2 -g -pthread
// Two threads that coexist, with nothing that memops sees to order them, use different members of two blocks that
// have one address in turn.
// expect: view("sharing").lines == [] and member("pair", "second").writes == 50000 and stdout.startswith("1")
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct pair { volatile long first, second; };
static _Alignas(64) _Atomic(struct pair *) given;

static void *work(void *unused) {
    struct pair *pair;
    while (!(pair = given)) sched_yield();
    for (int i = 0; i < 50000; i++) pair->second = i;
    return unused;
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    struct pair *pair = malloc(sizeof *pair);
    for (int i = 0; i < 50000; i++) pair->first = i;
    volatile long address = (long)pair;
    free(pair);
    given = pair = malloc(sizeof *pair);
    pthread_join(worker, NULL);
    printf("%d\n", address == (long)pair);
}
