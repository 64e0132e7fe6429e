// build: g++ -O2 -g -fnon-call-exceptions
// The unwinder walks through a signal frame to the faulting instruction, and finds its landing pad.
#include <csignal>
#include <cstdio>

struct Fault { int signal; };
struct Noisy { ~Noisy() { std::puts("unwound"); } };

__attribute__((noipa)) int load(volatile int *pointer) {
    Noisy noisy;
    return *pointer;
}

int main() {
    struct sigaction action = {};
    action.sa_handler = [](int signal) { throw Fault{signal}; };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    for (int i = 0; i < 3; i++) {
        try {
            return load(nullptr);
        } catch (Fault fault) {
            std::printf("caught %d\n", fault.signal);
        }
    }
}
