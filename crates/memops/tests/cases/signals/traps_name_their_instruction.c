// build: gcc -O2 -g
// Each kind of trap arrives with the native signal, code, instruction pointer and address.
#define _GNU_SOURCE
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

static sigjmp_buf recover;
static char *code, *data;

static void describe(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    char *rip = (char *)registers[REG_RIP], *address = info->si_addr;
    printf("signal %d, code %d, trap %lld, at +%td, address %s\n", signal, info->si_code, registers[REG_TRAPNO], rip - code,
           address == NULL ? "null" : address == rip ? "rip" : address == data ? "data" : "elsewhere");
    siglongjmp(recover, 1);
}

#define TRAP(name, instructions, argument)                     \
    do {                                                       \
        extern void name(void *);                              \
        __asm__(".pushsection .text.traps, \"ax\"\n" #name ": " instructions "\n ret\n.popsection"); \
        code = (char *)name, data = (char *)(argument);        \
        printf(#name ": ");                                    \
        if (!sigsetjmp(recover, 1)) name(data), assert(!#name); \
    } while (0)

int main(void) {
    const int signals[] = {SIGTRAP, SIGILL, SIGFPE, SIGSEGV, SIGBUS};
    for (int i = 0; i < 5; i++) sigaction(signals[i], &(struct sigaction){.sa_sigaction = describe, .sa_flags = SA_SIGINFO}, NULL);
    static _Alignas(16) char buffer[32];
    char *empty_file = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    TRAP(breakpoint, "nop; int3", 0);
    TRAP(long_breakpoint, "nop; .byte 0xcd, 3", 0);
    TRAP(undefined, "nop; nop; ud2", 0);
    TRAP(not_an_instruction, "nop; .byte 0x06", 0);
    TRAP(privileged, "nop; hlt", 0);
    TRAP(divide_by_zero, "xor %edx, %edx; divl (%rdi)", buffer);
    TRAP(quotient_overflow, "mov $0x80000000, %eax; cdq; mov $-1, %ecx; idiv %ecx", 0);
    TRAP(unmasked_sse, "push $0x1d80; ldmxcsr (%rsp); mov $1, %eax; cvtsi2sd %eax, %xmm0; divsd (%rdi), %xmm0", buffer);
    TRAP(misaligned, "nop; movaps (%rdi), %xmm0", buffer + 1);
    TRAP(non_canonical, "nop; mov (%rdi), %rax", 0x8000000000000000);
    TRAP(kernel_address, "nop; mov (%rdi), %rax", 0xffff900000000000);
    TRAP(read_only, "nop; incl (%rdi)", "constant");
    TRAP(beyond_the_file, "nop; mov (%rdi), %al", empty_file);
    TRAP(call_through_bad_pointer, "nop; call *(%rdi)", 64);
    TRAP(jump_through_bad_pointer, "nop; jmp *(%rdi)", 64);
}
