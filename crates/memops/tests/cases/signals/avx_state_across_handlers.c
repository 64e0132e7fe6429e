// build: gcc -O2 -g
// requires: cpu:avx
// Every ymm register survives timer signals whose handler overwrites them all.
#define EACH(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"
#define LOAD(from) EACH("vmovdqu 32 * \\n + " from "(%rip), %ymm\\n")
#define STORE(to) EACH("vmovdqu %ymm\\n, 32 * \\n + " to "(%rip)")
#define STATE_BYTES 512
#include "state_across_handlers.h"
