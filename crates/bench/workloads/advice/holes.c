// An array that is read whole, and of which two fifths are holes.
#include <stdio.h>

#include "../workload.h"

struct tick {
    char side;
    long price;
    short venue;
    long volume;
    unsigned halted : 1;
    unsigned lot : 6;
};

enum { TICKS = 400000 };

__attribute__((noinline)) static long turnover(const struct tick *ticks) {
    long sum = 0;
    for (const struct tick *tick = ticks; tick < ticks + TICKS; tick++)
        sum += tick->side + tick->price * tick->volume + tick->venue + tick->lot;
    return sum;
}

int main(int argc, char **argv) {
    struct tick *ticks = calloc(TICKS, sizeof *ticks);
    long sum = 0;
    for (long round = scaled(argc, argv, 200); round > 0; round--) ticks[round].side = 1, sum += turnover(ticks);
    printf("%ld\n", sum);
}
