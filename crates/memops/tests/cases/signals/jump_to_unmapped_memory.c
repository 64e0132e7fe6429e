// build: gcc -O2 -g
// Fetching from memory that is missing or not executable faults there, after the instructions before it have run.
#define _GNU_SOURCE
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

static char *volatile rip, *volatile address;
static volatile int code;

// Returns to the caller of the bad address.
static void on_fault(int signal, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    rip = (char *)registers[REG_RIP], address = info->si_addr, code = info->si_code;
    registers[REG_RIP] = *(greg_t *)registers[REG_RSP];
    registers[REG_RSP] += 8;
}

static int call(char *volatile target) {
    code = 0;
    return ((int (*)(void))target)();
}

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    call(NULL);
    assert(rip == NULL && address == NULL && code == SEGV_MAPERR);

    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *edge = page + 4096;
    // mov $7, %eax; then mov $9, %eax across the edge; ret
    memcpy(edge - 7, "\xb8\x07\0\0\0\xb8\x09\0\0\0\xc3", 11);
    call(edge - 7);
    assert(rip == edge - 7 && address == rip && code == SEGV_ACCERR);

    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    assert(call(edge - 7) == 7 && rip == edge - 2 && address == edge && code == SEGV_ACCERR);

    mprotect(edge, 4096, PROT_READ | PROT_EXEC);
    assert(call(edge - 7) == 9 && code == 0);

    munmap(edge, 4096);
    assert(call(edge - 7) == 7 && rip == edge - 2 && address == edge && code == SEGV_MAPERR);
    puts("faulted");
}
