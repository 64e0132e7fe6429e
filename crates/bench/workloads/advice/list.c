// A shuffled list of heap blocks, whose three hot members lie far apart.
#include <stdio.h>

#include "../workload.h"

struct order {
    struct order *next;
    char customer[72];
    long quantity;
    char address[80];
    double price;
    char note[40];
};

enum { ORDERS = 20000 };

__attribute__((noinline)) static double value(const struct order *order) {
    double sum = 0;
    for (; order; order = order->next) sum += (double)order->quantity * order->price;
    return sum;
}

int main(int argc, char **argv) {
    static struct order *orders[ORDERS];
    uint64_t seed = 1;
    for (int i = 0; i < ORDERS; i++) {
        struct order *order = calloc(1, sizeof *order);
        order->quantity = i % 9, order->price = i % 100;
        uint32_t other = next_random(&seed) % (uint32_t)(i + 1);
        orders[i] = orders[other], orders[other] = order;
    }
    for (int i = 1; i < ORDERS; i++) orders[i - 1]->next = orders[i];
    double sum = 0;
    for (long round = scaled(argc, argv, 600); round > 0; round--) orders[0]->quantity++, sum += value(orders[0]);
    printf("%.0f\n", sum);
}
