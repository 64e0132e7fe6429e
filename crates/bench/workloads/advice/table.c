// A table inside a struct, probed at random. Lookups and expiry each use their own members beside the key.
#include <stdio.h>

#include "../workload.h"

struct entry {
    long key;
    char name[60];
    int hits;
    long expires;
    char origin[52];
    long value;
    char tag[44];
    int generation;
};

enum { ENTRIES = 1 << 15 };

static struct table {
    long lookups;
    struct entry entries[ENTRIES];
} table;

__attribute__((noinline)) static long look_up(struct entry *entry, long key) {
    entry->hits++;
    return entry->key <= key ? entry->value : 0;
}

__attribute__((noinline)) static void expire(struct entry *entry, long now) {
    if (entry->expires < now + entry->key) entry->generation++;
}

int main(int argc, char **argv) {
    uint64_t seed = 1;
    long sum = 0;
    for (int i = 0; i < ENTRIES; i++) table.entries[i].value = i;
    for (long step = scaled(argc, argv, 20000000); step > 0; step--, table.lookups++) {
        sum += look_up(&table.entries[next_random(&seed) % ENTRIES], step);
        if (step % 3 == 0) expire(&table.entries[next_random(&seed) % ENTRIES], step);
    }
    printf("%ld\n", sum);
}
