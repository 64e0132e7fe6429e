// build: gcc -O2 -g -fno-builtin -pthread
// No block or access is lost when one thread allocates and another frees, while addresses are being reused.
// record: --mode exact
// record: --mode light
// expect: site("produce").blocks == 50000 and site("produce").end_bytes == 0 and site("produce").temporary_blocks == 0
// expect: not warned("consume")
// expect-exact: member("message", "body").writes == 50000 and member("message", "body").reads == 50000
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCHES = 1000, BATCH = 50 };
struct message { long header; volatile long body; };
static int queue[2];

__attribute__((noipa)) static struct message *produce(long body) {
    struct message *message = malloc(sizeof *message);
    message->body = body;
    return message;
}

__attribute__((noipa)) static long consume(struct message *message) {
    long body = message->body;
    free(message);
    return body;
}

static void *send_all(void *unused) {
    for (int i = 0; i < BATCHES; i++) {
        struct message *batch[BATCH];
        for (int n = 0; n < BATCH; n++) batch[n] = produce(n);
        assert(write(queue[1], batch, sizeof batch) == sizeof batch);
    }
    return NULL;
}

int main(void) {
    pthread_t thread;
    long sum = 0;
    assert(pipe(queue) == 0 && pthread_create(&thread, NULL, send_all, NULL) == 0);
    for (int i = 0; i < BATCHES; i++) {
        struct message *batch[BATCH];
        assert(read(queue[0], batch, sizeof batch) == sizeof batch);
        for (int n = 0; n < BATCH; n++) sum += consume(batch[n]);
    }
    pthread_join(thread, NULL);
    printf("%ld\n", sum);
}
