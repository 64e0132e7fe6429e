// build: gcc -O2 -g -Wl,-z,execstack
// GCC's nested functions run code on the stack, and different code at the same address on the next call.
#include <assert.h>
#include <stdio.h>

__attribute__((noipa)) static int apply(int (*function)(int), int value) { return function(value); }

__attribute__((noipa)) static int add(int a, int b) {
    int nested(int value) { return a + value; }
    return apply(nested, b);
}

__attribute__((noipa)) static int multiply(int a, int b) {
    int nested(int value) { return a * value; }
    return apply(nested, b);
}

int main(void) {
    for (int i = 0; i < 100; i++) assert(add(i, 3) == i + 3 && multiply(i, 3) == i * 3);
    puts("bounced");
}
