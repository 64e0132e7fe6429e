// build: gcc -O2 -g -pthread -fno-toplevel-reorder
// Each way in which unrelated data comes to share a line: elements, globals, heap blocks, a reader beside a writer,
// a lock beside a setting, and an array on a stack.
// expect: {"hits"} in shared("false") and {"left", "right"} in shared("false") and {"tally::count"} in shared("false")
// expect: {"engine::ticks", "engine::limit"} in shared("false") and {"job::done"} in shared("false")
// expect: {"registry::lock", "registry::setting"} in shared("false") and len(shared("false")) == 6
// expect: shared("true") == []
// expect: [line.between for line in view("sharing").lines if "tally::count" in line.members] == ["blocks"]
// expect: [line.between for line in view("sharing").lines if "left" in line.members] == ["variables"]
// expect: [line.between for line in view("sharing").lines if "job::done" in line.members] == ["elements"]
// expect: all(word in text("sharing", "-C", "engine") for word in ["first (", "second (", "0-7", "neighbours.c:"])
// expect: "Put `limit` on its own line: _Alignas(64)" in text("sharing", "-C", "engine")
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { ROUNDS = 30000 };
struct tally { volatile long count; };
struct job { volatile long done; long id; };
struct engine { volatile long ticks, idle, limit; };
struct registry { pthread_mutex_t lock; volatile long setting; };

static _Alignas(64) volatile long hits[8];
static _Alignas(64) volatile long left;
static volatile long right;
static _Alignas(64) struct engine engine;
static _Alignas(64) struct registry registry = {PTHREAD_MUTEX_INITIALIZER, 1};
static _Alignas(64) struct tally *tallies[2];
static _Alignas(64) pthread_barrier_t gate;

__attribute__((noipa)) static void count(struct tally *tally, struct job *job) {
    for (int i = 0; i < ROUNDS; i++) tally->count++, job->done++;
}

static void *first(void *job) {
    pthread_setname_np(pthread_self(), "first");
    pthread_barrier_wait(&gate);
    for (int i = 0; i < ROUNDS; i++) {
        hits[0]++, left++, engine.ticks++;
        pthread_mutex_lock(&registry.lock);
        pthread_mutex_unlock(&registry.lock);
    }
    count(tallies[0], job);
    return NULL;
}

static void *second(void *job) {
    pthread_setname_np(pthread_self(), "second");
    pthread_barrier_wait(&gate);
    for (int i = 0; i < ROUNDS; i++) hits[1]++, right += engine.limit + registry.setting;
    count(tallies[1], job);
    return NULL;
}

int main(void) {
    do {
        tallies[0] = tallies[1];
        tallies[1] = calloc(1, sizeof(struct tally));
    } while ((uintptr_t)tallies[0] / 64 != (uintptr_t)tallies[1] / 64);
    _Alignas(64) struct job jobs[4] = {0};
    pthread_t a, b;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&a, NULL, first, &jobs[0]);
    pthread_create(&b, NULL, second, &jobs[1]);
    pthread_join(a, NULL);
    pthread_join(b, NULL);
}
