// build: gcc -O2 -g
// requires: make bash sort
// A parallel build and a shell pipeline give their native output, and are followed to the end.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    FILE *file = fopen("Makefile", "w");
    fputs("SHELL = bash\n"
          "all: 3.s 4.s\n\tcat $^ | grep -o 'movl.*eax' | sort -r | { while read -r line; do echo \"<$$line>\"; done; }\n"
          "3.s 4.s: %.s:\n\techo 'int f(void) { return $* * 7; }' | gcc -O1 -xc -S -o $@ -\n", file);
    fclose(file);
    return system("MAKEFLAGS= make -s -B -j2") != 0;
}
