// Types and variables for the layout and symbol tests.
#include <stdint.h>

struct flags { char tag; uint32_t ready : 1, level : 5; uint64_t wide : 40; short : 0; int16_t last : 3; };
struct __attribute__((packed)) wire { char kind; uint32_t length; uint16_t port; };
struct padded { char first; _Alignas(64) int hot; };
struct hidden;
typedef struct { int x, y; } point;
typedef struct shapes {
    const char *const label;
    int (*compare)(const void *, int);
    char (*row)[8];
    int16_t grid[2][3];
    union { long whole; double real; };
    point corner;
    enum { OFF, ON } state;
    struct hidden *secret;
    volatile int users;
    char tail[];
} shapes_t;

struct flags flags;
struct wire wire;
struct padded padded;
shapes_t *shapes;
__thread point cursor = {1, 2};

static inline __attribute__((always_inline)) void bump(volatile int *count) {
    *count = 7; // the inlined line
}

const char *visit(void) {
    static point visits[3];
    bump(&visits[1].y); // the calling line
    return "a literal";
}

int main(void) { return 0; }
