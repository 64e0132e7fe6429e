// What the C and C++ workloads have in common.
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stdint.h>
#include <stdlib.h>

// The first argument scales the length of the run, and leaves the size of the data alone.
static inline long scaled(int argc, char **argv, long rounds) {
    long result = argc > 1 ? (long)(atof(argv[1]) * (double)rounds + 0.5) : rounds;
    return result > 0 ? result : 1;
}

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

#endif
