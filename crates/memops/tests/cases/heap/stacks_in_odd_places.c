// build: gcc -O2 -g -fno-builtin
// build: clang -O2 -g -fno-builtin
// build: gcc -O0 -g -fno-builtin
// Stacks are right through inlining, libc callbacks, signal frames and alloca, and after longjmp and swapcontext.
// record: --mode exact
// record: --mode light
// expect: [frame.function for frame in site("inlined").stack if frame.function in ("leaf", "inlined", "main")] == ["leaf", "inlined", "main"]
// expect: calls(site("compare"), "sort") and calls(site("compare"), "main")
// expect: calls(site("handler"), "interrupted") and calls(site("handler"), "main")
// expect: calls(site("on_a_large_frame"), "main")
// expect: calls(site("after_jump"), "main") and not calls(site("after_jump"), "dive")
// expect: site("coroutine").blocks == 2 and not any(calls(s, "resume") for s in sites("coroutine"))
// expect: site("resume").blocks == 2 and all(calls(s, "main") for s in sites("resume"))
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL() ({ __asm__ volatile("" : : : "memory"); })

void *volatile kept;
static jmp_buf back;
static ucontext_t outer, inner;

FRAME void leaf(void) { kept = malloc(8); }
__attribute__((always_inline)) static inline void inlined(void) { leaf(), NO_TAIL_CALL(); }
FRAME int compare(const void *a, const void *b) { return leaf(), 0; }
FRAME void sort(void) { qsort((int[]){1, 2}, 2, sizeof(int), compare), NO_TAIL_CALL(); }
FRAME void handler(int signal) { leaf(), NO_TAIL_CALL(); }
FRAME void interrupted(void) { raise(SIGUSR1), NO_TAIL_CALL(); }
FRAME void on_a_large_frame(int size) { kept = alloca(size), leaf(), NO_TAIL_CALL(); }
FRAME void after_jump(void) { leaf(), NO_TAIL_CALL(); }
FRAME void resume(void) { swapcontext(&outer, &inner), leaf(), NO_TAIL_CALL(); }
FRAME void coroutine(void) { for (;;) leaf(), swapcontext(&inner, &outer); }

FRAME void dive(int depth) {
    if (depth == 0) longjmp(back, 1);
    if (depth > 0) dive(depth - 1);
    NO_TAIL_CALL();
}

int main(int argc, char **argv) {
    static char stack[1 << 16];
    signal(SIGUSR1, handler);
    inlined(), sort(), interrupted(), on_a_large_frame(argc * 100000);
    if (!setjmp(back)) dive(20);
    after_jump();
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&inner, coroutine, 0);
    resume(), resume();
}
