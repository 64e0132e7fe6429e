.macro entry name
.globl \name
.hidden \name
\name:
.endm

// Moves to the agent's stack, saves the registers that a Rust function may change, and sets its arguments.
.macro save_volatile
    mov gs:[{registers} + 8 * 4], rsp
    mov rsp, gs:[{block}]
    mov [rsp + {registers}], rax
    mov [rsp + {registers} + 8 * 1], rcx
    mov [rsp + {registers} + 8 * 2], rdx
    mov [rsp + {registers} + 8 * 6], rsi
    mov [rsp + {registers} + 8 * 7], rdi
    mov [rsp + {registers} + 8 * 8], r8
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movups [rsp + {xmm} + 16 * \n], xmm\n
    .endr
    mov rdi, rsp
    mov rsi, r10
    mov rdx, r11
    mov rcx, r9
.endm

.macro restore_volatile
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movups xmm\n, [rsp + {xmm} + 16 * \n]
    .endr
    mov rax, [rsp + {registers}]
    mov rcx, [rsp + {registers} + 8 * 1]
    mov rdx, [rsp + {registers} + 8 * 2]
    mov rsi, [rsp + {registers} + 8 * 6]
    mov rdi, [rsp + {registers} + 8 * 7]
    mov r8, [rsp + {registers} + 8 * 8]
    mov rsp, [rsp + {registers} + 8 * 4]
.endm

// The rest of the registers, which the unwinder and the leak scan read.
.macro save_preserved
    mov [rsp + {registers} + 8 * 3], rbx
    mov [rsp + {registers} + 8 * 5], rbp
    .irp n, 12,13,14,15
    mov [rsp + {registers} + 8 * \n], r\n
    .endr
.endm

.macro save_flags
    pushfq
    pop rax
    mov [rsp + {flags}], rax
    test ah, 4
    jz 2f
    cld
2:
.endm

// Setting the flags by hand is several times faster than popfq.
.macro restore_flags
    mov eax, [rsp + {flags}]
    test ah, 4
    jz 2f
    std
2:  mov ecx, eax
    and ecx, 0x800
    shl ecx, 20
    add ecx, ecx
    mov ah, al
    sahf
.endm

// Jumps to the block at the table index in r10, if it is that of the target in r11. The program's rcx is in r9.
.macro probe origin, table
    movabs rcx, \origin
    mov r10d, [rcx + 4 * r10 + \table]
    lea r10, [rcx + r10 + {check_bytes}]
    mov rcx, [r10 - {check_bytes} + {checked_address}]
    lea rcx, [rcx + r11]
    loop 2f
    mov rcx, r9
    jmp r10
2:
.endm

// Tries both of a target's places in the table.
.macro search origin, table, exit
    mov r10d, 0
    crc32 r10, r11
    movzx r10d, r10w
    probe \origin, \table
    mov r10d, 0
    crc32 r10, r11
    bswap r10d
    movzx r10d, r10w
    probe \origin, \table
    mov rcx, r9
    mov r10d, \exit
    jmp memops_exit
.endm

.macro load_syscall_arguments
    mov rax, rdi
    mov r11, rsi
    mov rdi, [r11]
    mov rsi, [r11 + 8]
    mov rdx, [r11 + 16]
    mov r10, [r11 + 24]
    mov r8, [r11 + 32]
    mov r9, [r11 + 40]
.endm

.text
.p2align 6
entry memops_access
    save_volatile
    save_flags
    call {on_access}
    mov r9, rax
    restore_flags
    restore_volatile
    jmp r9

.p2align 6
entry memops_exit
    save_volatile
    save_flags
    save_preserved
    call {on_exit}
.Lresume:
    mov r9, rax
    mov rbx, [rsp + {registers} + 8 * 3]
    mov rbp, [rsp + {registers} + 8 * 5]
    .irp n, 12,13,14,15
    mov r\n, [rsp + {registers} + 8 * \n]
    .endr
    restore_flags
    restore_volatile
entry memops_leap
    jmp r9

entry memops_run
    mov rsp, rdi
    call rsi
    jmp .Lresume

// A hooked function keeps to the ABI, so the flags do not matter at its start or at its end.
.p2align 6
entry memops_hook_entry
    save_volatile
    save_preserved
    call {on_hook_entry}
    mov r9, rax
    restore_volatile
    jmp r9

// The return address is in r11, and still on the stack.
.p2align 6
entry memops_hook_return
    cmp byte ptr gs:[{watch_return}], 0
    je 2f
    add rsp, 8
    save_volatile
    save_preserved
    call {on_hook_return}
    mov r11, rax
    restore_volatile
    sub rsp, 8
2:  movzx r10d, sp
    mov r10d, gs:[4 * r10 + {returns}]
    movabs r9, {origin_of_returns}
    add r10, r9
    mov [rsp], r10
    ret

entry memops_search
    search {origin}, {table}, {jump}

entry memops_bare_search
    search {bare_origin}, {bare_table}, {bare_jump}

// A signal that comes between the check and the kernel's entry moves the thread to memops_syscall_not_made.
entry memops_syscall
    load_syscall_arguments
entry memops_syscall_check
    test byte ptr gs:[{attention}], {signal}
    jnz memops_syscall_not_made
    syscall
entry memops_syscall_made
    ret
entry memops_syscall_not_made
    mov rax, {not_made}
    ret

entry memops_clone
    push rbx
    push r12
    push r13
    mov rbx, rsp
    mov r12, rdx
    mov r13, rcx
    load_syscall_arguments
    syscall
    test rax, rax
    jnz 2f
    mov rdi, r12
    mov rsi, r13
    test rdi, rdi
    jnz memops_run
2:  mov rsp, rbx
    pop r13
    pop r12
    pop rbx
    ret

entry memops_exit_thread
    mov dword ptr [rsi], 0
    mov eax, {sys_exit}
    syscall

entry memops_copy
    mov rcx, rdx
entry memops_copy_access
    rep movsb
    mov eax, 1
    ret
entry memops_copy_failed
    xor eax, eax
    ret

entry memops_signal
    mov rcx, gs:[{block}]
    jmp {on_signal}

entry memops_signal_return
    mov eax, {sys_sigreturn}
    syscall
