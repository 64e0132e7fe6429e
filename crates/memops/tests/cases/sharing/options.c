// build: gcc -O2 -g -pthread
// record: --sharing-line 128 --sharing-threshold 50
// record: --mode exact
// One pair shares only a line of 128 bytes, and the other is below the usual threshold.
// expect: shared("false") == [] or view("sharing").line_bytes == 128
// expect: shared("false") == [{"wide::low", "wide::high"}, {"quiet::one", "quiet::other"}] or view("sharing").line_bytes == 64
#include <pthread.h>

static _Alignas(128) struct wide { volatile long low; _Alignas(64) volatile long high; } wide;
static _Alignas(128) struct quiet { volatile long one, other; } quiet;

static void *work(void *is_first) {
    for (int i = 0; i < 20000; i++) if (is_first) wide.low = i; else wide.high = i;
    for (int i = 0; i < 200; i++) if (is_first) quiet.one = i; else quiet.other = i;
    return NULL;
}

int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    work(&other);
    pthread_join(other, NULL);
}
