// build: gcc -O2 -g -fno-builtin
// Read-modify-write is one read and one write; prefetch, lea and nop are nothing; implicit operands count.
// expect: [site(name).read_bytes for name in ("locked_add", "exchange", "wide_exchange")] == [4, 8, 16]
// expect: [site(name).written_bytes for name in ("locked_add", "exchange", "wide_exchange")] == [4, 8, 16]
// expect: site("no_access").read_bytes == 0 and site("no_access").written_bytes == 0
// expect: site("push_and_pop").read_bytes == 8 and at_offset("push_and_pop", 8).writes == 1
// expect: site("extended").read_bytes == 10 and site("extended").written_bytes == 10
// expect: site("table_look_up").read_bytes == 1 and at_offset("table_look_up", 200).reads == 1
// expect: at_offset("far_bit", 100).reads == 1 and at_offset("far_bit", 0).reads == 0
// expect: site("move_not_taken").read_bytes == 8
// expect: site("across_lines").read_bytes == 16 * 8 and at_offset("across_lines", 64).reads == 1
#include <stdlib.h>

#define CASE(name, instructions)                                                                          \
    __attribute__((noipa)) static void name(void) {                                                       \
        __asm__ volatile(instructions : : "D"(calloc(1, 256)) : "rax", "rbx", "rcx", "rdx", "memory", "cc"); \
    }

CASE(locked_add, "lock addl $1, (%0)")
CASE(exchange, "xchg %%rax, (%0)")
CASE(wide_exchange, "xor %%eax, %%eax; xor %%edx, %%edx; lock cmpxchg16b (%0)")
CASE(no_access, "prefetcht0 (%0); prefetchw 64(%0); lea 8(%0), %%rax; nopl (%0)")
CASE(push_and_pop, "pushq (%0); popq 8(%0)")
CASE(extended, "fldt (%0); fstpt 16(%0)")
CASE(table_look_up, "mov %0, %%rbx; mov $0x1c8, %%eax; xlat")
CASE(far_bit, "mov $800, %%eax; bt %%eax, (%0)")
CASE(move_not_taken, "clc; cmovc (%0), %%rax")
CASE(across_lines, ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n mov 3 + 8 * \\n(%0), %%rax\n.endr")

int main(void) {
    locked_add(), exchange(), wide_exchange(), no_access(), push_and_pop();
    extended(), table_look_up(), far_bit(), move_not_taken(), across_lines();
}
