// Macros for the routines that run on the program's stack and registers.

.macro routine name
.p2align 6
.globl \name
.hidden \name
\name:
.endm

.macro spill_registers
    mov gs:[{registers}], rax
    mov gs:[{registers} + 8 * 1], rcx
    mov gs:[{registers} + 8 * 2], rdx
.endm

.macro reload_registers
    mov rax, gs:[{registers}]
    mov rcx, gs:[{registers} + 8 * 1]
    mov rdx, gs:[{registers} + 8 * 2]
.endm
