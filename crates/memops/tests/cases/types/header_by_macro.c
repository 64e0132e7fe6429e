// build: gcc -O2 -g
// Code that knows only a header which a macro repeats is credited to the object, unless the stack yields two types.
// expect: member("table", "marked").writes == 400
// expect: member("left", "marked").writes == 0 and member("right", "marked").writes == 0
// expect: member("object", "marked").writes == 600
#include <stdio.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noipa))
#define HEADER struct object *next; char marked

struct object { HEADER; };
struct table { HEADER; long size; };
struct left { HEADER; long width; };
struct right { HEADER; double weight; };

APART struct object *new_object(size_t size) { return calloc(1, size); }
APART void mark(struct object *object) { ONCE(object->marked) = 1; }
APART void resize(struct table *table) { ONCE(table->size) = 4; }
APART void widen(struct left *left) { ONCE(left->width) = 4; }
APART void weigh(struct right *right) { ONCE(right->weight) = 4; }

int main(void) {
    for (int i = 0; i < 400; i++) {
        struct object *object = new_object(sizeof(struct table));
        resize((struct table *)object);
        mark(object);
    }
    for (int i = 0; i < 600; i++) {
        struct object *object = new_object(sizeof(struct left));
        mark(object);
        i & 1 ? widen((struct left *)object) : weigh((struct right *)object);
    }
    puts("done");
}
