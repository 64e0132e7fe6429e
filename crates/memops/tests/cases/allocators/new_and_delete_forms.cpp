// build: g++ -O2 -g -std=c++17
// build: g++ -O2 -g -std=c++17 -static
// build: g++ -O2 -g -std=c++17 -- -ljemalloc
// build: g++ -O2 -g -std=c++17 -- -ltcmalloc_minimal
// build: g++ -O2 -g -std=c++17 -- -lmimalloc
// requires: lib:libjemalloc.so lib:libtcmalloc_minimal.so lib:libmimalloc.so
// Each form of new is one block whose stack starts in the caller, and each form of delete frees it.
// record: --mode exact
// record: --mode light
// expect: [site(name).bytes for name in ("plain", "array", "sized", "sized_array", "quiet", "quiet_array")] == [11, 12, 13, 14, 15, 16]
// expect: [site(name).bytes for name in ("aligned", "aligned_array", "aligned_sized", "aligned_quiet")] == [64, 128, 192, 100]
// expect: site("all_forms").blocks == 10 and site("all_forms").end_bytes == 0
// expect: "quiet_array" in site("quiet_array").stack[0].function and "aligned" in site("aligned").stack[0].function
#include <new>

constexpr std::align_val_t line{64};

#define FORM(name, allocate, release)    \
    __attribute__((noipa)) void name() { \
        void *volatile block = allocate; \
        release;                         \
    }

FORM(plain, operator new(11), operator delete(block))
FORM(array, operator new[](12), operator delete[](block))
FORM(sized, operator new(13), operator delete(block, 13))
FORM(sized_array, operator new[](14), operator delete[](block, 14))
FORM(quiet, operator new(15, std::nothrow), operator delete(block, std::nothrow))
FORM(quiet_array, operator new[](16, std::nothrow), operator delete[](block, std::nothrow))
FORM(aligned, operator new(64, line), operator delete(block, line))
FORM(aligned_array, operator new[](128, line), operator delete[](block, line))
FORM(aligned_sized, operator new(192, line), operator delete(block, 192, line))
FORM(aligned_quiet, operator new(100, line, std::nothrow), operator delete(block, line, std::nothrow))

__attribute__((noipa)) void all_forms() {
    plain(), array(), sized(), sized_array(), quiet(), quiet_array();
    aligned(), aligned_array(), aligned_sized(), aligned_quiet();
    asm volatile("");
}

int main() { all_forms(); }
