// build: gcc -O2 -g -pthread
// Locks are summed over instances, in an array, in single blocks and on stacks, and the counts stay exact.
// record: --mode exact
// record: --mode light
// expect: lock("bucket::lock").acquisitions == 300000 and lock("bucket::spare").acquisitions == 150000
// expect: lock("node::lock").acquisitions == 20000 and lock("job::lock").acquisitions == 1
// expect: lock("hot").acquisitions == 500001 and calls(lock("hot").holds[0], "linger") and lock("hot").hold_percentiles.max_ns >= 200e6
// expect: lock("hot").hold_percentiles.p99_ns < lock("hot").hold_percentiles.max_ns
// expect: [l.acquisitions for l in view("locks").locks if l.name.startswith("block+0x0 from main many.c:")] == [1]
// expect: view("summary").complete and not any(f.kind == "lock_contention" for f in view("summary").findings)
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct bucket { long key; pthread_mutex_t lock, spare; };
struct node { long key; pthread_mutex_t lock; };
struct job { long id; pthread_mutex_t lock; };
pthread_mutex_t hot;

#define VISIT(lock) (pthread_mutex_lock(lock), pthread_mutex_unlock(lock))

// Nothing but the lock calls tells what these blocks are.
__attribute__((noipa)) void *untyped(size_t size) { return calloc(1, size); }
__attribute__((noipa)) void visit_node(struct node *node) { VISIT(&node->lock); }
__attribute__((noipa)) void visit_job(struct job *job) { VISIT(&job->lock); }

__attribute__((noipa)) void linger(void) {
    pthread_mutex_lock(&hot);
    usleep(250000);
    pthread_mutex_unlock(&hot);
}

int main(void) {
    struct bucket *buckets = calloc(300000, sizeof *buckets);
    for (int i = 0; i < 300000; i++) VISIT(&buckets[i].lock);
    for (int i = 0; i < 300000; i += 2) VISIT(&buckets[i].spare);
    free(buckets);
    for (int i = 0; i < 20000; i++) {
        void *block = untyped(sizeof(struct node));
        visit_node(block);
        free(block);
    }
    visit_job(&(struct job){0});
    pthread_mutex_t *alone = calloc(1, sizeof *alone);
    VISIT(alone);
    free(alone);
    for (int i = 0; i < 500000; i++) VISIT(&hot);
    linger();
}
