// build: gcc -O2 -g
// Code with no type takes the object's. Where one stack yields two types, or past the typed range, it is unknown.
// expect: member("solo", "second").writes == 100
// expect: member("cat", "lives").writes == 0 and member("dog", "tricks").writes == 0
// expect: member("cat", "age").writes == 100 and member("dog", "size").writes == 100
// expect: member("slot", "key").writes == 800 and member("slot", "value").writes == 100
// expect: member("counter", "total").writes == 100
#include <stdio.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noipa))

struct solo { long first, second; };
struct cat { long age, lives; };
struct dog { long size, tricks; };
struct slot { long key, value; };
struct counter { long start, total; } counter;

APART void poke(void *bytes, size_t offset) { *(volatile long *)((char *)bytes + offset) = 1; }
APART void *block(size_t size) { return calloc(1, size); }
APART void begin(struct solo *solo) { ONCE(solo->first) = 1; }
APART void feed(struct cat *cat) { ONCE(cat->age) = 1; }
APART void walk(struct dog *dog) { ONCE(dog->size) = 1; }
APART void claim(struct slot *slot) { ONCE(slot->key) = 1; }

int main(void) {
    for (int i = 0; i < 200; i++) {
        void *pet = block(16);
        i & 1 ? feed(pet) : walk(pet);
        poke(pet, 8);
    }
    for (int i = 0; i < 100; i++) {
        void *solo = block(16);
        begin(solo);
        poke(solo, 8);
        // Eight slots, and then control words.
        char *table = block(8 * sizeof(struct slot) + 24);
        for (int k = 0; k < 8; k++) claim((struct slot *)table + k);
        poke(table, 3 * sizeof(struct slot) + 8);
        poke(table, 8 * sizeof(struct slot) + 8);
        poke(&counter, 8);
    }
    puts("done");
}
