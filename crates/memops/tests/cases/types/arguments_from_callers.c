// build: gcc -O2 -g
// build: clang -O0 -g
// build: gcc -O2 -g -fno-pie -no-pie
// In a pool, an argument has the type that all calls pass: through a cast, a member's address, or another function.
// expect: member("order", "price").reads == 300 and member("order", "placed.hour").reads == 300
// expect: member("order", "filled").writes == 300
// Calls that disagree say nothing, and nor do the direct calls of a function whose address is taken.
// expect: member("order", "owner").reads == 0 and member("trade", "buyer").reads == 0
// expect: member("order", "state").reads == 0
// A struct that stands alone among embedded ones is not credited to their holder.
// expect: member("order", "placed.minute").reads == 0
#include <stdio.h>
#include <sys/mman.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct moment { long hour, minute; };
struct order { long owner, state, price, filled; struct moment placed; };
struct trade { long buyer, seller, amount; };

static char *pool;
APART void *carve(size_t size) { return (pool += size) - size; }

APART long price_of(void *order) { return ONCE(((struct order *)order)->price); }
APART long hand_on(void *order) { return price_of(order); }
APART long hour_of(struct moment *moment) { return ONCE(moment->hour); }
APART void set(long *flag) { ONCE(*flag) = 1; }

APART long first_word(void *any) { return ONCE(((long *)any)[0]); }
APART long second_word(void *any) { return ONCE(((long *)any)[1]); }
long (*volatile callback)(void *) = second_word;
APART long minute_of(struct moment *moment) { return ONCE(moment->minute); }

APART long use_order(struct order *order) {
    set(&order->filled);
    return hand_on(order) + hour_of(&order->placed) + first_word(order) + second_word(order) + minute_of(&order->placed);
}
APART long use_trade(struct trade *trade) { return first_word(trade) + callback(trade) + ONCE(trade->amount); }
APART long use_moment(struct moment *moment) { return minute_of(moment); }

int main(void) {
    long total = 0;
    pool = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 300; i++) {
        total += use_order(carve(sizeof(struct order)));
        total += use_trade(carve(sizeof(struct trade) + i % 3 * 8));
        if (i == 150) total += use_moment(carve(sizeof(struct moment)));
    }
    printf("%ld\n", total);
}
