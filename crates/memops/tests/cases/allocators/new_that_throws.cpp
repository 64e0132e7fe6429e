// build: g++ -O2 -g
// An exception that leaves operator new does not hide the allocations and accesses that follow.
// record: --mode exact
// record: --mode light
// expect: site("afterwards").blocks == 10 and site("afterwards").bytes == 10 * 16 and site("afterwards").end_bytes == 0
// expect-exact: site("afterwards").written_bytes == 10 * 8
#include <cstdio>
#include <new>

static volatile std::size_t too_much = std::size_t{1} << 60;

__attribute__((noipa)) void afterwards(int depth) {
    if (depth > 0) {
        afterwards(depth - 1);
    } else {
        auto *volatile block = static_cast<volatile long *>(operator new(16));
        *block = 1;
        operator delete(const_cast<long *>(block));
    }
    asm volatile("");
}

int main() {
    for (int depth = 0; depth < 10; depth++) {
        try {
            void *volatile block = operator new(too_much);
            return block != nullptr;
        } catch (const std::bad_alloc &) {
            std::puts("refused");
        }
        afterwards(depth * 5);
    }
}
