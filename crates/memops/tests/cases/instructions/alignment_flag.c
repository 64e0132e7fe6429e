// build: gcc -O2 -g -mno-red-zone
// The JVM tells a 386 from a 486 by setting the alignment flag, and reaches new code before it clears it.
#include <stdio.h>

int main(void) {
    long flags;
    __asm__ volatile("pushf; pushf; orl $0x40000, (%%rsp); popf; pushf; pop %0; jmp 1f; 1: cpuid; popf"
                     : "=r"(flags) : : "rax", "rbx", "rcx", "rdx");
    printf("%lx\n", flags & 0x40000);
}
