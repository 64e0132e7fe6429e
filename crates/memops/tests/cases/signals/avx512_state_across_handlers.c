// build: gcc -O2 -g
// requires: cpu:avx512bw
// Every zmm register survives timer signals whose handler overwrites them all.
#define EACH(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"
#define LOAD(from) EACH("vmovdqu64 64 * \\n + " from "(%rip), %zmm\\n") ".irp n,0,1,2,3,4,5,6,7\n kmovq 2048 + 8 * \\n + " from "(%rip), %k\\n\n.endr\n"
#define STORE(to) EACH("vmovdqu64 %zmm\\n, 64 * \\n + " to "(%rip)") ".irp n,0,1,2,3,4,5,6,7\n kmovq %k\\n, 2048 + 8 * \\n + " to "(%rip)\n.endr\n"
#define STATE_BYTES 2112
#include "state_across_handlers.h"
