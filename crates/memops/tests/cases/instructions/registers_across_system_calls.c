// build: gcc -O2 -g
// A system call leaves its return address in %rcx and the flags in %r11, and changes nothing else but %rax.
#include <assert.h>
#include <stdio.h>
#include <sys/syscall.h>

#define KEPT "rdi,rsi,rdx,r10,r8,r9,rbx,rbp,r12,r13,r14,r15"
long before[12], after[12], rcx, r11, flags, vector;
extern char returned[];
long call(long number);
__asm__(".text\ncall:\n.irp r,rbx,rbp,r12,r13,r14,r15\n push %\\r\n.endr\n mov %rdi, %rax; movq %rdi, %xmm3\n"
        ".set n, 0\n.irp r," KEPT "\n mov before + 8 * n(%rip), %\\r\n.set n, n + 1\n.endr\n"
        "stc; std; syscall\nreturned: pushfq; cld; popq flags(%rip); mov %rcx, rcx(%rip); mov %r11, r11(%rip)\n"
        ".set n, 0\n.irp r," KEPT "\n mov %\\r, after + 8 * n(%rip)\n.set n, n + 1\n.endr\n"
        "movq %xmm3, vector(%rip)\n.irp r,r15,r14,r13,r12,rbp,rbx\n pop %\\r\n.endr\n ret");

int main(void) {
    // With these arguments every call but the first fails, or does nothing.
    const long numbers[] = {SYS_getpid, SYS_read, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_futex, SYS_rt_sigaction,
                            SYS_rt_sigprocmask, SYS_sigaltstack, SYS_execve, SYS_arch_prctl, SYS_clone3, 9999};
    for (int i = 0; i < 12; i++) before[i] = 1001 + 2 * i;
    for (int i = 0; i < 13; i++) {
        long result = call(numbers[i]);
        for (int n = 0; n < 12; n++) assert(after[n] == before[n]);
        assert(rcx == (long)returned && r11 == flags && (flags & 0x401) == 0x401 && vector == numbers[i]);
        if (i > 0) printf("%ld: %ld\n", numbers[i], result);
    }
}
