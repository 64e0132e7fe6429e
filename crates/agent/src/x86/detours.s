// Counting that a site's hot code leaves undone, without leaving the program's stack or touching its vector registers.
//
// Each routine returns to r9, and gives what it cannot count to memops_access. Where r10 is a word, it has the site in
// its high half, and in its low half the offset of the site's row or zero, with the lowest bit set for a group.

.macro start_with_site
    spill_registers
    mov rdx, r10
    shr rdx, 32
.endm

.text
// The access at the address in r11 is not of the site's usual kind. The filter has its unit, and r10 is a word.
routine memops_detour
    start_with_site
    test r10b, 1
    jnz .Loften
    mov eax, edx
    and eax, {detours_mask}
    dec word ptr gs:[2 * rax + {detours}]
    jz .Loften
    // Another thread may have emptied the entry by now, which leaves the address of its values.
    mov ecx, gs:[{filter_shift}]
    mov eax, r11d
    shr eax, cl
    and eax, {entries_mask}
    shl eax, 5
    mov ecx, r11d
    and ecx, gs:[{unit_mask}]
    shr ecx, 3
    mov rax, gs:[rax + {values}]
    mov eax, [rax + 4 * rcx]
    test al, {small}
    jnz 2f
    movabs rcx, {extents}
    add r11, [rcx + rax]
    jmp .Lsearch
2:  add r11d, eax
    shl rdx, 32
    add r11, rdx
    xor r10d, r10d
    crc32 r10, r11
    and r10d, gs:[{front_mask}]
    add r10, gs:[{front}]
    reload_registers
    cmp r11, [r10]
    jne memops_probe
    inc qword ptr [r10 + {slot_accesses}]
    jmp r9
.Loften:
    mov r10d, {on_detours}
.Lgive_up:
    shl rdx, 32
    or r10, rdx
    reload_registers
    jmp memops_access

// The key in r11 is not in its home, the slot at r10.
routine memops_probe
    .irp step, 1,3,1
    xor r10, \step * {slot_bytes}
    cmp r11, [r10]
    je 3f
    .endr
2:  mov r10d, {on_small_cell}
    jmp memops_access
3:  test byte ptr [r10 + {slot_accesses}], {strays} - 1
    jz 2b
    inc qword ptr [r10 + {slot_accesses}]
    jmp r9

// Counts the cell in r11 in whichever lattice of its class has it, and keeps that one at hand in the row. r10 is a word.
routine memops_search_lattices
    // The delta of a mixed unit has made no cell.
    btr r11, {mixed_bit}
    jc memops_detour
    start_with_site
.Lsearch:
    imul eax, edx, {spread}
    shr eax, {spread_shift}
    mov rcx, r11
    shr rcx, {offset_bits}
    add eax, ecx
    and eax, {recent_mask}
    mov eax, gs:[4 * rax + {recent}]
2:  movabs rcx, {segment}
    add rax, rcx
    cmp edx, [rax + {site}]
    jne 5f
    mov rcx, r11
    sub rcx, [rax + {first}]
    test ecx, [rax + {low_bits}]
    jnz 4f
    imul rcx, [rax + {inverse}]
    cmp rcx, [rax + {reach}]
    ja 4f
    cmp rcx, [rax + {limit}]
    cmovb rcx, [rax + {limit}]
    mov [rax + {limit}], rcx
    inc qword ptr [rax + {accesses}]
    and r10d, ~1
    jz 3f
    sub rax, gs:[{no_lattice}]
    shr r11, {way_shift}
    and r11d, {way_mask}
    mov gs:[r10 + 8 * r11], rax
3:  reload_registers
    jmp r9
4:  mov eax, [rax + {previous}]
    jmp 2b
5:  mov r10d, {on_large_cell}
    jmp .Lgive_up
