// Admits the unit of the address in r11 to the filter, for a process with one thread, without leaving the program's
// stack or touching its vector registers. It is `count::general` for the commonest case, less the counting itself.
//
// r10 is the word of an access, whose low byte is how far before r9 the inline code goes on after its filter's check.
// Whatever is not that case goes to memops_access, which counts the access and returns to r9.

.macro borrow_registers shift, straddles
    spill_registers
    cmp byte ptr [rip + {refuses}], 0
    jne .Lrefuse
    mov rax, r11
    shr rax, {covered_bits}
    jnz .Lrefuse
    mov eax, r11d
    and eax, (1 << \shift) - 1
    mov ecx, r10d
    shr ecx, 16
    add eax, ecx
    cmp eax, 1 << \shift
    ja \straddles
.endm

.macro note_way_back
    movzx eax, r10b
    sub r9, rax
    mov gs:[{way_back}], r9
.endm

// Leaves the entry's offset in r9, the shadow's value for the address in r10, and the delta of its extent in rax.
.macro admit shift
    mov rax, r11
    shr rax, {table_shift}
    and eax, {directory_entries} - 1
    movabs rcx, {directory}
    mov rax, [rcx + 8 * rax]
    lea rdx, [rip + {empty_leaf}]
    test rax, rax
    jz 2f
    mov ecx, r11d
    shr ecx, 12
    and ecx, {table_entries} - 1
    mov rax, [rax + 8 * rcx]
    and rax, ~{uniform}
2:  cmovz rax, rdx
    sub rdx, rax

    mov ecx, r11d
    shr ecx, {region_shift}
    and ecx, {regions_mask}
    mov byte ptr gs:[rcx + {regions}], 1
    mov r9d, r11d
    shr r9d, \shift - 5
    and r9d, {entries_mask} << 5
    mov rcx, r11
    and rcx, -(1 << \shift)
    mov gs:[r9 + {start}], rcx
    and ecx, 0xfff
    shr ecx, 1
    add rcx, rax
    mov gs:[r9 + {values}], rcx

    mov r10d, r11d
    and r10d, 0xff8
    shr r10d, 1
    mov r10d, [rax + r10]
    // edx becomes zero if one extent fills the unit. Zeros do so only in the empty leaf.
    mov eax, [rcx]
    neg rdx
    sbb edx, edx
    neg edx
    cmp eax, edx
    sbb edx, edx
    xor eax, [rcx + (1 << (\shift - 1)) - 4]
    or edx, eax
    mov eax, r10d
    and eax, {small}
    or edx, eax
    dec eax
    and eax, r10d
    movabs rcx, {extents}
    mov rax, [rcx + rax]
    movabs rcx, {mixed}
    test edx, edx
    cmovz rcx, rax
    mov gs:[r9 + {delta}], rcx
    add rcx, r11
    shr rcx, {way_shift}
    and ecx, {way_mask}
    mov gs:[r9 + {way}], cl
.endm

.macro go_back shift
    reload_registers
    mov r10d, r11d
    and r10d, (1 << \shift) - 1
    jmp qword ptr gs:[{way_back}]
.endm

// As `Filter::empty`, for the entry at an offset.
.macro empty entry
    cmp \entry, 1
    sbb ecx, ecx
    and ecx, 4096
    mov gs:[\entry + {start}], rcx
.endm

// Readies records of the queue for the access, as many as it has lines, and admits its first line.
.macro start_records lines
    mov rcx, gs:[{queued}]
    cmp ecx, {queue_bytes} - \lines * {miss_bytes}
    ja .Lrefuse
    .irp record, 0,1
    .if \record < \lines
    mov gs:[rcx + {queue} + \record * {miss_bytes} + {word}], r10
    mov gs:[rcx + {queue} + \record * {miss_bytes} + {address}], r11
    .endif
    .endr
    note_way_back
    admit 6
    mov rcx, gs:[{queued}]
    .irp record, 0,1
    .if \record < \lines
    mov gs:[rcx + {queue} + \record * {miss_bytes} + {value}], r10d
    mov gs:[rcx + {queue} + \record * {miss_bytes} + {extent_delta}], rax
    .endif
    .endr
.endm

// Takes the line of r11 through the first level, as `model::L1::touch` does, and goes to `hit` if it is there. A set
// is eight lines and the hand. A miss keeps the record at rcx.
.macro touch hit
    mov r10, r11
    shr r10, 6
    mov eax, r10d
    and eax, 63
    lea eax, [rax + 8 * rax]
    shl eax, 2
    add rax, gs:[{sets}]
    .irp way, 0,1,2,3,4,5,6,7
    cmp r10d, [rax + 4 * \way]
    je \hit
    .endr
    add ecx, {miss_bytes}
    mov gs:[{queued}], rcx
    dec qword ptr gs:[{patience}]
    mov ecx, [rax + 32]
    dec ecx
3:  inc ecx
    and ecx, 7
    mov edx, [rax + 4 * rcx]
    and edx, {entries_mask}
    shl edx, 5
    cmp byte ptr gs:[rdx + {countdown}], 0
    mov byte ptr gs:[rdx + {countdown}], 0
    jne 3b
    mov [rax + 4 * rcx], r10d
    inc ecx
    and ecx, 7
    mov [rax + 32], ecx
    mov byte ptr gs:[r9 + {countdown}], 0
    // The victim's entry is emptied, unless the new line has just taken it.
    cmp edx, r9d
    je 2f
    empty rdx
2:
.endm

.text
routine memops_refill_page
    borrow_registers 12, .Lrefuse
    note_way_back
    admit 12
    go_back 12

routine memops_refill_line
    prefetcht0 [r11]
    borrow_registers 6, .Lstraddles
    cmp qword ptr gs:[{patience}], 1
    jle .Ltraced
    start_records 1
    touch 4f
    go_back 6
4:  mov byte ptr gs:[r9 + {countdown}], 1
    go_back 6

// While a window is open, a hit is queued too, and the entry serves for this access alone.
.Ltraced:
    cmp byte ptr gs:[{window_is_open}], 0
    je .Lrefuse
    start_records 1
    touch 4f
    jmp 5f
4:  mov byte ptr gs:[r9 + {countdown}], 1
    mov byte ptr gs:[rcx + {queue} + {word}], {hit}
    add ecx, {miss_bytes}
    mov gs:[{queued}], rcx
5:  empty r9
    go_back 6

.Lstraddles:
    prefetcht0 [r11 + 64]
    test r10d, {group} << 8
    jnz .Lrefuse
    cmp qword ptr gs:[{patience}], 2
    jle .Lrefuse
    start_records 2
    touch 4f
    jmp 5f
4:  mov byte ptr gs:[r9 + {countdown}], 1
5:  add r11, 64
    admit 6
    mov rcx, gs:[{queued}]
    mov byte ptr gs:[rcx + {queue} + {word}], {second_line}
    touch 4f
    jmp 5f
4:  mov byte ptr gs:[r9 + {countdown}], 1
5:  sub r11, 64
    sub r9d, 1 << 5
    and r9d, {entries_mask} << 5
    go_back 6

.Lrefuse:
    reload_registers
    mov r10b, {miss}
    jmp memops_access
