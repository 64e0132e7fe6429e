.text
.globl _start
_start:
    call {boot}

// The precompiled standard library names these, but nothing unwinds here.
.globl _Unwind_Resume, rust_eh_personality
.hidden _Unwind_Resume, rust_eh_personality
_Unwind_Resume:
rust_eh_personality:
    ud2

// These keep to general registers, since the program's wide vector registers are not saved around the agent.
.globl memcpy, memmove, memset, memcmp, bcmp, strlen
memmove:
    mov rax, rdi
    sub rax, rsi
    cmp rax, rdx
    jae memcpy
    mov rax, rdi
2:  cmp rdx, 8
    jb 3f
    sub rdx, 8
    mov rcx, [rsi + rdx]
    mov [rdi + rdx], rcx
    jmp 2b
3:  sub rdx, 1
    jb 4f
    movzx ecx, byte ptr [rsi + rdx]
    mov [rdi + rdx], cl
    jmp 3b
4:  ret

memcpy:
    mov rax, rdi
    cmp rdx, 256
    jb 2f
    mov rcx, rdx
    rep movsb
    ret
2:  cmp rdx, 8
    jb 3f
    mov rcx, [rsi]
    mov [rdi], rcx
    add rsi, 8
    add rdi, 8
    sub rdx, 8
    jmp 2b
3:  sub rdx, 1
    jb 4f
    movzx ecx, byte ptr [rsi]
    mov [rdi], cl
    inc rsi
    inc rdi
    jmp 3b
4:  ret

memset:
    mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret

memcmp:
bcmp:
    xor ecx, ecx
2:  xor eax, eax
    cmp rcx, rdx
    je 3f
    movzx eax, byte ptr [rdi + rcx]
    movzx r8d, byte ptr [rsi + rcx]
    inc rcx
    sub eax, r8d
    jz 2b
3:  ret

strlen:
    mov rax, -1
2:  inc rax
    cmp byte ptr [rdi + rax], 0
    jne 2b
    ret
