// build: g++ -O2 -g
// build: g++ -O2 -g -D_GLIBCXX_USE_CXX11_ABI=0
// The pointers that C++ keeps into the middle of a block own it. Any other is a possible leak.
// record: --mode light
// expect: [(leak.kind, leak.bytes) for leak in view("leaks").leaks] == [("possible", 64)]
#include <string>

struct Counted { ~Counted() { asm volatile(""); } int value; };
struct First { virtual ~First() = default; long first; };
struct Second { virtual ~Second() = default; long second; };
struct Both : First, Second {};

Counted *array;
Second *second_base;
std::string *text;
char *middle;

int main() {
    array = new Counted[9];
    second_base = new Both;
    text = new std::string(100, 'x');
    middle = new char[64]() + 32;
}
