// An array whose hot members are side by side already. One element in fifty needs the rest.
#include <stdio.h>

#include "../workload.h"

struct account {
    long balance;
    long rate;
    char owner[96];
    long audits;
};

enum { ACCOUNTS = 100000 };

#ifndef ADVISED
#define COLD(index) accounts[index]
#else
#define COLD(index) cold[index]
static struct account_cold cold[ACCOUNTS];
#endif
static struct account accounts[ACCOUNTS];

int main(int argc, char **argv) {
    long sum = 0;
    for (int i = 0; i < ACCOUNTS; i++) accounts[i].rate = i % 5;
    for (long round = scaled(argc, argv, 500); round > 0; round--)
        for (int i = 0; i < ACCOUNTS; i++) {
            sum += accounts[i].balance += accounts[i].rate;
            if (i % 50 == 0) sum += COLD(i).audits++;
        }
    printf("%ld\n", sum);
}
