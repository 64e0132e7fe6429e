// build: gcc -O2 -g
// A handler sees every register and flag as the faulting instruction had them, and its edits take effect.
#define _GNU_SOURCE
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define REGISTERS "r8,r9,r10,r11,r12,r13,r14,r15,rdi,rsi,rbp,rbx,rdx,rax,rcx"  // in the order of gregs
enum { COUNT = 15, CARRY = 1, ZERO = 0x40 };

long after[COUNT], flags_after, stack_before;
extern char faulting[], resumed[];
void provoke(void);
__asm__(".text\nprovoke:\n"
        ".irp r,rbx,rbp,r12,r13,r14,r15\n push %\\r\n.endr\n"
        "mov %rsp, stack_before(%rip)\n"
        ".set n, 0\n.irp r," REGISTERS "\n mov $100 + n, %\\r\n.set n, n + 1\n.endr\n"
        "cmp %r9, %r8\n"
        "faulting: mov %r14, 8(%r15,%rax,2)\n ud2\n"
        "resumed: pushfq\n popq flags_after(%rip)\n"
        ".set n, 0\n.irp r," REGISTERS "\n mov %\\r, after + 8 * n(%rip)\n.set n, n + 1\n.endr\n"
        ".irp r,r15,r14,r13,r12,rbp,rbx\n pop %\\r\n.endr\n ret");

static void on_fault(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    assert(registers[REG_RIP] == (greg_t)faulting && registers[REG_RSP] == stack_before);
    assert(info->si_addr == (void *)(8 + 107 + 2 * 113) && info->si_code == SEGV_MAPERR);
    assert(registers[REG_TRAPNO] == 14 && registers[REG_ERR] & 2);
    assert((registers[REG_EFL] & (CARRY | ZERO)) == CARRY);
    for (int i = 0; i < COUNT; i++) {
        assert(registers[i] == 100 + i);
        registers[i] = 200 + i;
    }
    registers[REG_EFL] ^= CARRY | ZERO;
    registers[REG_RIP] = (greg_t)resumed;
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGUSR2);
}

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    for (int round = 0; round < 100; round++) {
        provoke();
        for (int i = 0; i < COUNT; i++) assert(after[i] == 200 + i);
        assert((flags_after & (CARRY | ZERO)) == ZERO);
    }
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    assert(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGSEGV));
    puts("edited");
}
