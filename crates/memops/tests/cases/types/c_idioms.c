// build: gcc -O2 -g
// build: clang -O2 -g
// Thread-locals, flexible arrays, container_of, tagged pointers, handles, callbacks of libc and arrays of two dimensions.
// expect: member("quota", "used").writes == 2000 and member("quota", "limit").writes == 0
// expect: member("packet", "parts[].length").reads == 550 and member("packet", "parts[].kind").reads == 0
// expect: member("timer", "deadline").reads == 300 and member("timer", "by_owner.left").reads == 300
// expect: member("twig", "mass").reads == 400 and member("twig", "age").reads == 0
// expect: member("entity", "health").reads == 640 and member("entity", "armour").reads == 0
// expect: member("score", "points").reads == 200 and member("score", "player").reads == 0
// expect: member("tile", "height").reads == 1200 and member("tile", "ground").reads == 0
// expect: member("ring", "slots[].stamp").writes == 700 and member("ring", "slots[].body").writes == 0
// expect: member("ring", "head").writes == 700 and member("ring", "tail").writes == 0
// expect: member("text", "length").reads == 900 and member("text", "room").reads == 0
// expect: member("wire", "sequence").reads == 100 and member("wire", "flags").reads == 0
// expect: member("gauge", "peak").writes == 800 and member("gauge", "floor").writes == 0
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noinline))

struct quota { long limit, used; };
struct part { int kind, length; };
struct packet { long count; struct part parts[]; };
struct hook { struct hook *left, *right; };
struct timer { struct hook by_time; long deadline; struct hook by_owner; };
struct twig { long age, mass; };
struct entity { int armour, health; char name[20]; };
struct score { int player, points; };
struct tile { short ground, height; char things[8]; };
struct ring { unsigned head, tail; struct { long stamp; char body[24]; } slots[16]; };
struct text { int length, room; char bytes[]; };
struct __attribute__((packed)) wire { char flags; long sequence; };
struct gauge { long floor; atomic_long peak; };

static _Thread_local struct quota quota;
struct entity *entities;
struct tile world[30][40];

APART void *spend(void *unused) {
    for (int i = 0; i < 1000; i++) ONCE(quota.used) = i;
    return unused;
}
APART long total_length(struct packet *packet) {
    long sum = 0;
    for (long i = 0; i < packet->count; i++) sum += ONCE(packet->parts[i].length);
    return sum;
}
APART long deadlines(struct hook *hook) {
    long sum = 0;
    for (; hook; hook = ONCE(hook->left))
        sum += ONCE(((struct timer *)((char *)hook - offsetof(struct timer, by_owner)))->deadline);
    return sum;
}
APART long mass(uintptr_t tagged) {
    struct twig *twig = (struct twig *)(tagged & ~(uintptr_t)7);
    return ONCE(twig->mass);
}
APART long health(unsigned handle) { return ONCE(entities[handle & 63].health); }
APART int differs(const void *key, const void *element) {
    const struct score *score = element;
    return ONCE(score->points) != *(const int *)key;
}
APART long heights(int rows, int columns) {
    long sum = 0;
    for (int x = 0; x < columns; x++)
        for (int y = 0; y < rows; y++) sum += ONCE(world[y][x].height);
    return sum;
}
APART void push(struct ring *ring, long stamp) {
    ONCE(ring->slots[ring->head % 16].stamp) = stamp;
    ONCE(ring->head) = stamp;
}
APART long length_of(char *bytes) {
    struct text *text = (struct text *)(bytes - offsetof(struct text, bytes));
    return ONCE(text->length);
}
APART long sequences(const char *bytes, int count) {
    long sum = 0;
    for (const volatile struct wire *wire = (const void *)bytes; count--; wire++) sum += wire->sequence;
    return sum;
}
APART void lift(atomic_long *counter) { atomic_fetch_add(counter, 1); }

int main(int argc, char **argv) {
    long total = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, spend, NULL);
    pthread_join(thread, spend(NULL));
    for (int count = 1; count <= 10; count++) {
        struct packet *packet = calloc(1, sizeof *packet + 10 * count * sizeof(struct part));
        packet->count = 10 * count;
        total += total_length(packet);
    }
    struct hook *first = NULL;
    for (int i = 0; i < 300; i++) {
        struct timer *timer = calloc(1, sizeof *timer);
        timer->by_owner.left = first;
        first = &timer->by_owner;
    }
    total += deadlines(first);
    for (int i = 0; i < 400; i++) total += mass((uintptr_t)calloc(1, sizeof(struct twig)) | (i & 3));
    entities = calloc(64, sizeof *entities);
    for (int i = 0; i < 640; i++) total += health(i);
    size_t count = 200;
    total += !lfind(&argc, calloc(count, sizeof(struct score)), &count, sizeof(struct score), differs);
    total += heights(29 + argc, 39 + argc);
    struct ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 700; i++) push(ring, i);
    for (int i = 0; i < 900; i++) total += length_of((char *)calloc(1, 9 + i % 40) + 8);
    total += sequences(calloc(1, 1000), 99 + argc);
    struct gauge *gauge = mmap(NULL, sizeof *gauge, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    total += ONCE(gauge->floor);
    for (int i = 0; i < 800; i++) lift(&gauge->peak);
    printf("%ld\n", total);
}
