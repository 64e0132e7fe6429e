// build: gcc -O2 -g
// No order helps either array. One has a hot part, and the other is scanned a member at a time.
// expect: [proposal.kind for proposal in advice("account").proposals] == ["split"]
// expect: near(advice("account").proposals[0].l1_misses_after / advice("account").l1_misses_before, 1 / 4, 0.1)
// expect: advice("account").l1_misses_after == advice("account").l1_misses_before and near(advice("account").used_share, 1 / 4, 0.1)
// expect: [proposal.kind for proposal in advice("sample").proposals] == ["struct_of_arrays"]
// expect: near(advice("sample").proposals[0].l1_misses_after / advice("sample").l1_misses_before, 1 / 4, 0.1)
// expect: "struct account_cold {" in text("advice") and "long int *humidity;" in text("advice")
// expect: memops("merge", "case.data", "case.data", "-o", "twice.data") is not None
// expect: "75% fewer; 16 bytes" in memops("report", "advice", "-C", "account", "-i", "twice.data")
#include <stdio.h>

enum { COUNT = 16384 };
static _Alignas(64) struct account { long balance, rate; char owner[112]; } accounts[COUNT];
static _Alignas(64) struct sample { long heat, humidity, pressure, wind; } samples[COUNT];
#define SCAN(array, value) for (volatile __typeof__(*array) *it = array; it < array + COUNT; it++) sum += value

int main(void) {
    long sum = 0;
    for (int round = 0; round < 7; round++) {
        SCAN(accounts, it->balance * it->rate);
        SCAN(samples, it->heat);
        SCAN(samples, it->humidity);
        SCAN(samples, it->pressure);
        SCAN(samples, it->wind);
    }
    printf("%ld\n", sum);
}
