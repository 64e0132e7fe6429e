// build: gcc -O2 -g -mno-red-zone
// A program that steps itself gets no traps, runs on, and is warned about.
// record: --mode exact
// record: --mode light
// expect: not view("summary").complete
#include <signal.h>
#include <stdio.h>

static void stepped(int signal) {}

int main(void) {
    signal(SIGTRAP, stepped);
    long sum = 0;
    __asm__ volatile("pushf; orl $0x100, (%%rsp); popf; add $3, %0; add $4, %0; pushf; andl $~0x100, (%%rsp); popf" : "+r"(sum));
    printf("%ld\n", sum);
}
