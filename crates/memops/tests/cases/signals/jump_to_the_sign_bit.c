// build: gcc -O2 -g
// status: 139
// A call of the most negative number faults, as one of any other address that is not canonical does.
int main(void) {
    void (*volatile wild)(void) = (void *)(1UL << 63);
    wild();
}
