// build: gcc -O2 -g
// build: clang -O2 -g
// Objects carved from one heap block or one static buffer keep their own types.
// expect: member("token", "length").reads == 2000 and member("token", "start").reads == 0
// expect: member("rule", "weight").reads == 2000 and member("rule", "name").reads == 0
#include <stdio.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define APART __attribute__((noinline))

struct token { char *start; long length; };
struct rule { char name[24]; long weight; long spare; };
struct arena { char *next; _Alignas(8) char bytes[]; };

_Alignas(8) char buffer[1 << 16];
APART long length_of(struct token *token) { return ONCE(token->length); }
APART long weight_of(struct rule *rule) { return ONCE(rule->weight); }
APART void *carve(struct arena *arena, size_t size) { return (arena->next += size) - size; }

int main(int argc, char **argv) {
    struct arena *arena = calloc(1, 1 << 16);
    long total = 0;
    for (int round = 0; round < 2; round++) {
        arena->next = round ? buffer : arena->bytes;
        for (int i = 0; i < 1000; i++) {
            total += length_of(carve(arena, sizeof(struct token)));
            total += weight_of(carve(arena, sizeof(struct rule) + i % 2 * 8 * argc));
        }
    }
    printf("%ld\n", total);
}
