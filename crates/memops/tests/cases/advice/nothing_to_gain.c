// build: gcc -O2 -g
// One type is used whole, one is scattered but fits in the cache, one is packed, and one belongs to the system.
// expect: [entry.type for entry in view("advice").advice if len(entry.proposals) > 0] == []
// expect: not any(finding.kind == "layout" for finding in view("summary").findings)
// expect: "none gains more than noise" in text("advice", "-C", "point") and view("advice", "-C", "point").advice[0].used_share > 0.95
// expect: "packed" in text("advice", "-C", "frame") and "not the program's own" in text("advice", "-C", "stat")
#include <stdio.h>
#include <sys/stat.h>

enum { COUNT = 4096 };
static volatile struct point { long x, y, z, w; } points[COUNT];
static volatile struct small { long a; char gap[120]; long b; } smalls[4];
static volatile struct __attribute__((packed)) frame { char kind; long from; char body[120]; long to; } frames[COUNT];
static volatile struct stat files[COUNT];

int main(void) {
    long sum = 0;
    for (int round = 0; round < 10; round++)
        for (int i = 0; i < COUNT; i++) {
            sum += points[i].x + points[i].y + points[i].z + points[i].w + smalls[i % 4].a + smalls[i % 4].b;
            sum += frames[i].from + frames[i].to + files[i].st_ino + files[i].st_ctime;
        }
    printf("%ld\n", sum);
}
