// build: gcc -O2 -g
// One untyped instruction at one offset gets the type of each stack's blocks, whether or not another stack has it too.
// expect: member("apple", "weight").reads == 30 and member("pear", "age").reads == 7
#include <stdio.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noipa))

struct apple { long colour, weight; };
struct pear { long shape, age; };

APART void paint(struct apple *apple) { ONCE(apple->colour) = 1; }
APART void shape(struct pear *pear) { ONCE(pear->shape) = 1; }

APART void peek(void *block, int times) {
    while (times--) __asm__ volatile("cmpq $0, 8(%0)" : : "r"(block) : "cc");
}

int main(void) {
    void *red = calloc(1, 16), *green = calloc(1, 16), *ripe = calloc(1, 16);
    paint(red), paint(green), shape(ripe);
    peek(red, 10), peek(ripe, 7), peek(green, 20);
    puts("done");
}
