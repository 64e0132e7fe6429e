// build: gcc -O2 -g
// build: clang -O2 -g
// The operand or the pointer's type selects a union's arm, a copy selects none, and bitfields count by their bytes.
// expect: member("value", "as.real").reads == 300 and member("value", "as.whole").reads == 500
// expect: member("value", "as.range.high").reads == 700 and member("value", "as.range.low").reads == 0
// expect: member("flags", "ready").reads == 900 and member("flags", "distant").reads == 0
#include <stdio.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noinline))

struct range { short low, high; };
struct value { int kind; union { long whole; double real; struct range range; } as; };
struct flags { unsigned ready : 1; unsigned : 0; unsigned distant : 3; };

APART double twice(struct value *value) { return ONCE(value->as.real) * 2; }
APART long scaled(struct value *value, long by) { return ONCE(value->as.whole) * by; }
APART int high(struct range *range) { return ONCE(range->high); }
APART int is_ready(volatile struct flags *flags) { return flags->ready; }

int main(int argc, char **argv) {
    struct value *value = calloc(1, sizeof *value);
    struct flags *flags = calloc(1, sizeof *flags);
    double total = 0;
    for (int i = 0; i < 300; i++) total += twice(value);
    for (int i = 0; i < 500; i++) total += scaled(value, argc + i);
    for (int i = 0; i < 700; i++) total += high(&value->as.range);
    for (int i = 0; i < 900; i++) total += is_ready(flags);
    printf("%.0f\n", total);
}
