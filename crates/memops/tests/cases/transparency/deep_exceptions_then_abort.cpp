// build: g++ -O2 -g
// status: 134
// Exceptions through thousands of allocating frames and through qsort; the last is uncaught and aborts.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>

static long destroyed, destroyed_sum, rethrown;

struct Frame {
    std::unique_ptr<int> depth;
    explicit Frame(int d) : depth(std::make_unique<int>(d)) {}
    ~Frame() { destroyed++; destroyed_sum += *depth; }
};

[[gnu::noinline]] static int descend(int depth, int limit) {
    Frame frame(depth);
    if (depth == limit) throw std::out_of_range("nesting exceeds " + std::to_string(limit) + " levels");
    if (depth < 0) return 0;
    if (depth % 500) return descend(depth + 1, limit) + 1;
    try {
        return descend(depth + 1, limit) + 1;
    } catch (...) {
        rethrown++;
        throw;
    }
}

static int compare(const void *a, const void *b) {
    int x = *static_cast<const int *>(a), y = *static_cast<const int *>(b);
    if (x < 0 || y < 0) throw x < 0 ? x : y;
    return x - y;
}

int main() {
    for (int limit : {3, 700, 4000}) {
        try {
            descend(1, limit);
        } catch (const std::logic_error &e) {
            std::printf("%s: destroyed %ld, sum %ld, rethrown %ld\n", e.what(), destroyed, destroyed_sum, rethrown);
        }
    }
    int values[] = {9, 4, 7, -13, 2, 8};
    try {
        std::qsort(values, 6, sizeof *values, compare);
    } catch (int bad) {
        std::printf("comparator rejected %d\n", bad);
    }
    std::set_terminate([] {
        std::printf("terminate: active exception %d, destroyed %ld\n", bool(std::current_exception()), destroyed);
        std::fflush(stdout);
        std::abort();
    });
    return descend(1, 10);
}
