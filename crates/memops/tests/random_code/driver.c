// Runs each generated sequence many times over, and prints one line of what it computed.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum { WORDS = 1024, REGISTERS = 15, VECTOR_WORDS = 32 * 8 + 8 };
// AF is left out, since many instructions leave it undefined.
enum { STATUS_FLAGS = 0x8c5, DIRECTION_FLAG = 0x400 };

// The generated code loads and stores these around each sequence.
_Alignas(64) uint64_t registers[REGISTERS], flags, vectors[VECTOR_WORDS], buffer[WORDS], *heap;
__thread uint64_t local;
extern void (*const sequences[])(void);
void run_sequence(void (*sequence)(void));

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static uint64_t digest(uint64_t hash, const uint64_t *words, int count) {
    for (int i = 0; i < count; i++) hash = mix(hash, words[i]);
    return hash;
}

static void fill(uint64_t *words, int count, uint64_t seed) {
    for (int i = 0; i < count; i++) words[i] = mix(mix(seed, count), i);
}

// Setting the timer again each time leaves the program room to run, however slow a delivery is.
static void interrupt_soon(int signal) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 150}}, NULL); }

int main(int argc, char **argv) {
    int rounds = argc > 1 ? 400 : 12;
    heap = aligned_alloc(64, sizeof buffer);
    if (argc > 1) signal(SIGALRM, interrupt_soon), interrupt_soon(0);
    for (int index = 0; sequences[index]; index++) {
        fill(buffer, WORDS, index), fill(heap, WORDS, ~index), fill(vectors, VECTOR_WORDS, index);
        uint64_t history = local = index;
        for (int round = 0; round < rounds; round++) {
            fill(registers, REGISTERS, history);
            flags = history & STATUS_FLAGS;
            run_sequence(sequences[index]);
            flags &= STATUS_FLAGS | DIRECTION_FLAG;
            history = digest(mix(history, flags), registers, REGISTERS);
        }
        printf("history %016lx buffer %016lx heap %016lx vectors %016lx flags %03lx registers", history,
               digest(local, buffer, WORDS), digest(0, heap, WORDS), digest(0, vectors, VECTOR_WORDS), flags);
        for (int i = 0; i < REGISTERS; i++) printf(" %lx", registers[i]);
        puts("");
        fflush(stdout);
    }
    signal(SIGALRM, SIG_IGN);
}
