// build: gcc -O2 -g -pthread
// A producer fills messages and a consumer updates and frees them, so their addresses come round again.
// Only the queue is shared, and truly.
// expect: shared("false") == [] and len(shared("true")) > 0
// expect: all(all(place.startswith("queue::") for place in line.members) for line in view("sharing").lines)
#include <pthread.h>
#include <stdlib.h>

enum { MESSAGES = 6000, SLOTS = 4 };
struct message { volatile long payload, replies; };
static _Alignas(64) struct queue {
    pthread_mutex_t lock;
    long head, tail;
    _Alignas(64) struct message *slots[SLOTS];
    _Alignas(64) pthread_cond_t changed;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void *consume(void *unused) {
    for (int i = 0; i < MESSAGES; i++) {
        pthread_mutex_lock(&queue.lock);
        while (queue.head == queue.tail) pthread_cond_wait(&queue.changed, &queue.lock);
        struct message *message = queue.slots[queue.head++ % SLOTS];
        pthread_cond_signal(&queue.changed);
        pthread_mutex_unlock(&queue.lock);
        for (int j = 0; j < 20; j++) message->replies++;
        free(message);
    }
    return unused;
}

int main(void) {
    pthread_t consumer;
    pthread_create(&consumer, NULL, consume, NULL);
    for (int i = 0; i < MESSAGES; i++) {
        struct message *message = calloc(1, sizeof *message);
        for (int j = 0; j < 20; j++) message->payload++;
        pthread_mutex_lock(&queue.lock);
        while (queue.tail - queue.head == SLOTS) pthread_cond_wait(&queue.changed, &queue.lock);
        queue.slots[queue.tail++ % SLOTS] = message;
        pthread_cond_signal(&queue.changed);
        pthread_mutex_unlock(&queue.lock);
    }
    pthread_join(consumer, NULL);
}
