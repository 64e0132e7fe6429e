/* A toy packet tracker with four faults for memops to find: a scattered layout, false sharing, a lock that is held
 * too long, and a leak. Build it with: cc -O2 -g -pthread demo.c -o demo */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

enum { FLOWS = 32768, SWEEPS = 30, PACKETS = 2000000, SESSIONS = 25000, SCANS = 20 };

/* The three members that sweep() uses lie on three cache lines. */
struct flow {
    struct flow *next;
    char source[56];
    int packets;
    long first_seen;
    char destination[48];
    long deadline;
    char comment[56];
};

/* Two threads each count in a member of their own, on one cache line. */
struct stats {
    atomic_long sent;
    atomic_long received;
};

struct cache {
    pthread_mutex_t lru_lock;
    long generation;
};

struct session {
    long id;
    char token[88];
};

static _Alignas(64) struct stats stats;
static _Alignas(64) struct cache cache = {PTHREAD_MUTEX_INITIALIZER, 0};

static void pause_for(long microseconds) {
    struct timespec time = {0, microseconds * 1000};
    nanosleep(&time, NULL);
}

static NOINLINE struct flow *make_flows(void) {
    struct flow *flows = aligned_alloc(64, FLOWS * sizeof *flows);
    if (!flows)
        abort();
    for (long i = 0; i < FLOWS; i++) {
        /* This step visits every flow once, in an order that no prefetcher guesses. */
        long next = (i * 20021 + 1) % FLOWS;
        flows[i].next = next ? &flows[next] : NULL;
        flows[i].packets = (int)(i % 7);
        flows[i].first_seen = i;
        flows[i].deadline = i % 100;
    }
    return flows;
}

static NOINLINE long sweep(const struct flow *flow, long now) {
    long live = 0;
    for (; flow; flow = flow->next)
        live += flow->packets * (flow->deadline - now);
    return live;
}

static void *send_packets(void *unused) {
    for (long i = 0; i < PACKETS; i++)
        atomic_fetch_add(&stats.sent, 1);
    return unused;
}

static void *receive_packets(void *unused) {
    for (long i = 0; i < PACKETS; i++)
        atomic_fetch_add(&stats.received, 1);
    return unused;
}

/* Waits for a slow disk with the lock held. */
static void *evict_scan(void *unused) {
    for (int i = 0; i < SCANS; i++) {
        pthread_mutex_lock(&cache.lru_lock);
        cache.generation++;
        pause_for(5000);
        pthread_mutex_unlock(&cache.lru_lock);
        pause_for(500);
    }
    return unused;
}

static void *touch(void *unused) {
    for (long seen = 0; seen < SCANS; pause_for(200)) {
        pthread_mutex_lock(&cache.lru_lock);
        seen = cache.generation;
        pthread_mutex_unlock(&cache.lru_lock);
    }
    return unused;
}

static NOINLINE struct session *open_session(long id) {
    struct session *session = malloc(sizeof *session);
    if (!session)
        abort();
    session->id = id;
    snprintf(session->token, sizeof session->token, "token-%ld", id);
    return session;
}

/* The early return forgets the session. */
static NOINLINE long serve(struct session *session) {
    if (session->id % 2)
        return 0;
    long answer = session->token[6];
    free(session);
    return answer;
}

static void run_both(void *(*one)(void *), void *(*other)(void *)) {
    pthread_t first, second;
    if (pthread_create(&first, NULL, one, NULL) || pthread_create(&second, NULL, other, NULL))
        abort();
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

static NOINLINE long serve_all(void) {
    long total = 0;
    for (long id = 0; id < SESSIONS; id += 2) {
        struct session *first = open_session(id), *second = open_session(id + 1);
        total += serve(first) + serve(second);
    }
    return total;
}

int main(void) {
    long total = serve_all();
    struct flow *flows = make_flows();
    for (long now = 0; now < SWEEPS; now++)
        total += sweep(flows, now);
    free(flows);
    run_both(send_packets, receive_packets);
    run_both(evict_scan, touch);
    printf("%ld %ld %ld\n", total, atomic_load(&stats.sent), atomic_load(&stats.received));
    return 0;
}
