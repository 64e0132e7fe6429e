// build: g++ -O2 -g -fno-builtin
// status: 5
// Allocation in preinit_array, constructors, atexit handlers, destructors, and the stream flush at the very end of exit.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <unistd.h>
#include <vector>

static char *history;
static size_t history_size;

// Every stage grows one block, first allocated before any library constructor has run.
static void record(const char *stage) {
    size_t n = std::strlen(stage);
    history = static_cast<char *>(std::realloc(history, history_size + n + 1));
    std::memcpy(history + history_size, stage, n);
    history_size += n;
    history[history_size++] = '\n';
}

static void earliest(int, char **, char **) { record("preinit_array"); }
[[gnu::used, gnu::section(".preinit_array")]] static void (*preinit)(int, char **, char **) = earliest;
[[gnu::constructor(101)]] static void early() { record("constructor function"); }
[[gnu::destructor(101)]] static void late() { record("destructor function"); }

struct Noisy {
    std::string name;
    std::vector<int> data;
    Noisy(const char *n, int size) : name(n), data(size, 1) { record(("construct " + name).c_str()); }
    ~Noisy() { record(("destroy " + name + " holding " + std::to_string(data.size())).c_str()); }
};
static Noisy global("global object", 100000);
static thread_local Noisy per_thread("thread-local object", 300);

static ssize_t final_flush(void *, const char *, size_t n) {
    record("stream flushed by exit");
    if (write(STDOUT_FILENO, history, history_size) < 0) _exit(1);
    std::free(history);
    return n;
}

int main() {
    record("main");
    per_thread.data.push_back(2);
    std::atexit([] {
        record("atexit handler");
        static Noisy latecomer("object first used during exit", 50);
    });
    std::fputs("buffered", fopencookie(nullptr, "w", {nullptr, final_flush, nullptr, nullptr}));
    return 5;
}
