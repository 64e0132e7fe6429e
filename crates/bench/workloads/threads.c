// Four threads serve requests with millions of allocations. The shard and statistics locks are held briefly;
// compact_journal() holds journal::lock for long, and append_to_journal() waits behind it.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "workload.h"

enum { THREADS = 4, SHARDS = 64, SLOTS = 256, RECORDS = 1 << 18, APPEND_EVERY = 64, COMPACT_EVERY = 20000 };

struct request {
    uint32_t key, length;
    char *body;
};

struct entry {
    uint32_t key, length;
    char body[];
};

struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct entry *slots[SLOTS];
};

struct statistics {
    pthread_mutex_t lock;
    uint64_t batches, bytes;
};

struct journal {
    pthread_mutex_t lock;
    uint64_t appended, digest;
    uint32_t records[RECORDS];
};

static struct shard shards[SHARDS];
static struct statistics statistics = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct journal *journal;
static long requests;

__attribute__((noinline)) static struct request *receive(uint64_t *seed) {
    struct request *request = malloc(sizeof *request);
    request->key = next_random(seed);
    request->length = 16 + request->key % 200;
    request->body = malloc(request->length);
    memset(request->body, (int)(request->key & 127), request->length);
    return request;
}

__attribute__((noinline)) static void store(const struct request *request) {
    struct entry *entry = malloc(sizeof *entry + request->length);
    entry->key = request->key;
    entry->length = request->length;
    memcpy(entry->body, request->body, request->length);
    struct shard *shard = &shards[request->key % SHARDS];
    uint32_t slot = request->key / SHARDS % SLOTS;
    pthread_mutex_lock(&shard->lock);
    struct entry *evicted = shard->slots[slot];
    shard->slots[slot] = entry;
    pthread_mutex_unlock(&shard->lock);
    free(evicted);
}

__attribute__((noinline)) static void count_batch(uint64_t bytes) {
    pthread_mutex_lock(&statistics.lock);
    statistics.batches++;
    statistics.bytes += bytes;
    pthread_mutex_unlock(&statistics.lock);
}

__attribute__((noinline)) static void append_to_journal(uint32_t key) {
    pthread_mutex_lock(&journal->lock);
    journal->records[journal->appended++ % RECORDS] = key;
    pthread_mutex_unlock(&journal->lock);
}

__attribute__((noinline)) static void compact_journal(void) {
    pthread_mutex_lock(&journal->lock);
    for (int pass = 0; pass < 4; pass++)
        for (int i = 0; i < RECORDS; i++) journal->digest = journal->digest * 1099511628211u ^ journal->records[i];
    pthread_mutex_unlock(&journal->lock);
}

static void *serve(void *number) {
    uint64_t seed = (uintptr_t)number, bytes = 0;
    for (long i = 1; i <= requests; i++) {
        struct request *request = receive(&seed);
        store(request);
        bytes += request->length;
        if (i % APPEND_EVERY == 0) {
            append_to_journal(request->key);
            count_batch(bytes);
            bytes = 0;
        }
        if (i % COMPACT_EVERY == 0) compact_journal();
        free(request->body);
        free(request);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    requests = scaled(argc, argv, 800000);
    journal = calloc(1, sizeof *journal);
    pthread_mutex_init(&journal->lock, NULL);
    for (int i = 0; i < SHARDS; i++) pthread_mutex_init(&shards[i].lock, NULL);
    for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, serve, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    printf("%lu %lu %lu\n", journal->appended, statistics.batches, statistics.bytes);
    for (int i = 0; i < SHARDS * SLOTS; i++) free(shards[i / SLOTS].slots[i % SLOTS]);
    free(journal);
}
