// build: gcc -O2 -g
// A handler starts with fresh floating-point state and a clear direction flag. It finds the program's state in
// its context, and what it edits there is what the program gets back.
#define _GNU_SOURCE
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <xmmintrin.h>

enum { DEFAULT_MXCSR = 0x1f80, ROUND_UP = 0x4000, FLUSH = 0x8000, DEFAULT_X87 = 0x37f, TRUNCATE = 0xc00, DIRECTION = 0x400 };

static unsigned short control_word(void) {
    unsigned short word;
    __asm__ volatile("fnstcw %0" : "=m"(word));
    return word;
}

static void on_trap(int signal, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    assert(_mm_getcsr() == DEFAULT_MXCSR && control_word() == DEFAULT_X87);
    assert(!(__builtin_ia32_readeflags_u64() & DIRECTION) && machine->gregs[REG_EFL] & DIRECTION);
    assert(machine->fpregs->mxcsr == (DEFAULT_MXCSR | ROUND_UP) && machine->fpregs->cwd == (DEFAULT_X87 | TRUNCATE));
    assert(machine->fpregs->_xmm[5].element[0] == 41);
    machine->fpregs->_xmm[5].element[0] = 42;
    machine->fpregs->mxcsr |= FLUSH;
    __asm__ volatile("fldpi; fldpi; fmulp; fstp %st(0)");
}

int main(void) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    unsigned short word = DEFAULT_X87 | TRUNCATE;
    int value = 41, stacked = 7;
    _mm_setcsr(DEFAULT_MXCSR | ROUND_UP);
    __asm__ volatile("fldcw %2; fildl %1; movd %0, %%xmm5; std; int3; cld; movd %%xmm5, %0; fadd %%st(0); fistpl %1"
                     : "+r"(value), "+m"(stacked) : "m"(word) : "xmm5", "memory");
    assert(value == 42 && stacked == 14);
    assert(_mm_getcsr() == (DEFAULT_MXCSR | ROUND_UP | FLUSH) && control_word() == word);
    puts("restored");
}
