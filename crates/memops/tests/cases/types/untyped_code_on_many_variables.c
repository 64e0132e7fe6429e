// build: gcc -O2 -g
// build: clang -O2 -g
// One untyped instruction gets the name of each variable's own member, however many others are like it.
// expect: member("apple", "weight").reads == 30 and member("apple", "colour").reads == 2
// expect: member("pear", "age").reads == 7 + 11 + 13 and member("pear", "shape").reads == 17
// Scalars of one type have a name each.
// expect: [m.reads for m in view("members").members if m.place in ["first", "second", "numbers"]] == [4 + 6, 5, 3]
#include <stdio.h>

struct apple { long colour, weight; } red, green;
struct pear { long shape, age; } ripe, basket[5];
long first, second, numbers[4];

__attribute__((noinline)) void peek(unsigned long address, int times) {
    while (times--) __asm__ volatile("cmpq $0, (%0)" : : "r"(address) : "cc", "memory");
}

int main(int argc, char **argv) {
    void *volatile places[] = {&red.weight, &green.weight, &green.colour, &ripe.age, &basket[0].age, &basket[4].age,
                               &basket[3].shape, &first, &second, &numbers[0], &numbers[3]};
    volatile int times[] = {10, 20, 2, 7, 11, 13, 17, 3, 5, 4, 6};
    for (int i = 0; i < 10 + argc; i++) peek((unsigned long)places[i], times[i]);
    puts("done");
}
