// build: gcc -O2 -g -static -nostdlib -fno-stack-protector
// A program with no libc and no TLS starts with the kernel's clean registers. That it has no allocator is said.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and warned("allocator")
// expect-exact: member("state", "steps").writes == 50
volatile struct state { long unused, steps; } state;

__asm__(".text\n.globl _start\n_start:\n"
        ".irp r,rax,rbx,rcx,rdx,rsi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n or %\\r, %rdi\n.endr\n"
        "mov %rsp, %rsi; call begin; mov %eax, %edi; mov $231, %eax; syscall");

int begin(long registers, long *stack) {
    for (int i = 0; i < 50; i++) state.steps = i;
    return registers != 0 || (long)stack % 16 != 0 || stack[0] != 1;
}
