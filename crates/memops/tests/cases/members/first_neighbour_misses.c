// build: gcc -O2 -g
// A line's miss belongs to the member that is touched first, though a lower one is counted with it.
// expect: member("line", "high").l1_misses == 5 * 4099 and member("line", "low").l1_misses == 0
// expect: member("line", "high").reads == 5 * 4099 and member("line", "low").reads == 5 * 4099
struct line { _Alignas(64) volatile long low; volatile long high; } lines[4099];

int main(void) {
    for (int round = 0; round < 5; round++)
        for (int i = 0; i < 4099; i++) (void)lines[i].high, (void)lines[i].low;
}
