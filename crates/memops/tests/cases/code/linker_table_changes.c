// build: gcc -O2 -g -fno-builtin -Wl,-z,lazy,-z,norelro
// build: gcc -O2 -g -fno-builtin -Wl,-z,now,-z,norelro -fno-plt
// A call through the linker's table goes where the table says now: bound late, never bound, or pointed elsewhere.
// expect: member("tally", "own_calls").writes == 3 * 5000 and site("allocate").blocks == 2 * 5000
#include <elf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CALLS = 5000 };
struct tally { volatile long own_calls; } tally;
extern const char __executable_start[];

static void *own_valloc(size_t size) {
    tally.own_calls++;
    return NULL;
}

static uintptr_t dynamic(long tag) {
    const Elf64_Dyn *entry = _DYNAMIC;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) entry++;
    return entry->d_un.d_val;
}

static void **slot_in(long table, long size, const char *name) {
    const Elf64_Rela *all = (void *)dynamic(table);
    const Elf64_Sym *symbols = (void *)dynamic(DT_SYMTAB);
    for (size_t i = 0; i < dynamic(size) / sizeof *all; i++)
        if (!strcmp((char *)dynamic(DT_STRTAB) + symbols[ELF64_R_SYM(all[i].r_info)].st_name, name))
            return (void **)(__executable_start + all[i].r_offset);
    return NULL;
}

__attribute__((noipa)) static void allocate(void) {
    int made = 0;
    for (int i = 0; i < CALLS; i++) {
        void *block = valloc(8);
        made += block != NULL;
        free(block);
    }
    printf("%d\n", made);
}

int main(int argc, char **argv) {
    void **slot = slot_in(DT_JMPREL, DT_PLTRELSZ, "valloc") ?: slot_in(DT_RELA, DT_RELASZ, "valloc");
    allocate();
    *slot = own_valloc;
    allocate();
    if (argc > 1) return 0;
    allocate();
    fflush(stdout);
    execve(argv[0], (char *[]){argv[0], "again", NULL}, (char *[]){"LD_BIND_NOT=1", NULL});
    return 1;
}
