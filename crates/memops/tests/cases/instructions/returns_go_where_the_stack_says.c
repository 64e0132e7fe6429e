// build: gcc -O2 -g -mno-red-zone
// A return follows the stack, whatever call came before it: redirected, from an odd stack pointer, or from a depth
// that another call shares. It leaves its address below the stack pointer.
#include <stdio.h>

long redirected(long), odd_stack(long), aliased(void), address_stays(void), with_flags(long);
__asm__(".text\n"
        "redirected: call 1f; mov $1, %eax; ret\n"
        "1: test $1, %dil; jz 2f; lea 3f(%rip), %rax; mov %rax, (%rsp)\n"
        "2: ret\n"
        "3: mov $1000, %eax; ret\n"
        "odd_stack: and $7, %edi; sub %rdi, %rsp; call 1f; add %rdi, %rsp; ret\n"
        "1: sub $3, %rsp; call 2f; add $3, %rsp; inc %rax; ret\n"
        "2: mov %rdi, %rax; ret\n"
        "aliased: call 1f; add $10, %rax; ret\n"
        "1: sub $65536 - 8, %rsp; call 2f; add $65536 - 8, %rsp; inc %rax; ret\n"
        "2: mov $100, %eax; ret\n"
        "address_stays: call 2f\n"
        "1: lea 1b(%rip), %rax; sub -8(%rsp), %rax\n"
        "2: ret\n"
        "with_flags: call 1f; ud2\n"
        "1: lea 2f(%rip), %rax; mov %rax, (%rsp); cmp $5, %rdi; ret\n"
        "2: setl %al; movzx %al, %eax; ret\n");

int main(void) {
    long sums[5] = {0};
    for (long i = 0; i < 3000; i++) {
        sums[0] += redirected(i), sums[1] += odd_stack(i), sums[2] += aliased();
        sums[3] += address_stays() != 0, sums[4] += with_flags(i % 9);
    }
    printf("%ld %ld %ld %ld %ld\n", sums[0], sums[1], sums[2], sums[3], sums[4]);
}
