// Programs that do one thing many times: extremes KIND COUNT.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "workload.h"

struct cell {
    struct cell *next;
    long value;
};

static long count;

static long lock_and_unlock(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    long failures = 0;
    for (long i = 0; i < count; i++) {
        failures += pthread_mutex_lock(&lock);
        failures += pthread_mutex_unlock(&lock);
    }
    return failures;
}

// Writes, then reads, an array of `count` bytes.
static long sweep_array(void) {
    long cells = count / (long)sizeof(struct cell), sum = 0;
    volatile struct cell *array = malloc((size_t)count);
    for (long i = 0; i < cells; i++) array[i].value = i;
    for (long i = 0; i < cells; i++) sum += array[i].value;
    free((void *)array);
    return sum;
}

// Makes a list of `length` blocks, all live at once, and frees it.
__attribute__((noinline)) static long build_and_free(long length) {
    struct cell *head = NULL;
    long sum = 0;
    for (long i = 0; i < length; i++) {
        struct cell *cell = malloc(sizeof *cell);
        *cell = (struct cell){head, i};
        head = cell;
    }
    while (head) {
        struct cell *next = head->next;
        sum += head->value;
        free(head);
        head = next;
    }
    return sum;
}

static long churn(void) {
    long sum = 0;
    for (long done = 0; done < count; done += 100) sum += build_and_free(100);
    return sum;
}

static void *work_alone(void *result) {
    enum { CELLS = 4096 };
    struct cell *cells = calloc(CELLS, sizeof *cells);
    uint64_t seed = 1;
    for (long i = 0; i < count; i++) cells[next_random(&seed) % CELLS].value += i % 64 ? 1 : build_and_free(2);
    *(long *)result = cells[0].value;
    free(cells);
    return NULL;
}

static long work_in_threads(int threads) {
    pthread_t ids[2];
    long results[2] = {0, 0};
    for (int i = 0; i < threads; i++) pthread_create(&ids[i], NULL, work_alone, &results[i]);
    for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
    return results[0] + results[1];
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const char *kind = argv[1];
    count = atol(argv[2]);
    if (!strcmp(kind, "locks")) printf("%ld\n", lock_and_unlock());
    else if (!strcmp(kind, "array")) printf("%ld\n", sweep_array());
    else if (!strcmp(kind, "live")) printf("%ld\n", build_and_free(count));
    else if (!strcmp(kind, "churn")) printf("%ld\n", churn());
    else if (!strcmp(kind, "one-thread")) printf("%ld\n", work_in_threads(1));
    else if (!strcmp(kind, "two-threads")) printf("%ld\n", work_in_threads(2));
    else return 2;
}
