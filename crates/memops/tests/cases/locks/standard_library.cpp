// build: g++ -O2 -g -std=c++17 -pthread
// build: clang++ -O0 -g -fstandalone-debug -std=c++17 -pthread
// The standard library's locks are named by the members that hold them, and its wrappers are not blamed.
// record: --mode exact
// record: --mode light
// expect: lock("shop::Cache::mutex").contended == 1 and lock("shop::Cache::mutex").acquisitions == 2
// expect: lock("shop::Cache::index").kind == "rwlock" and lock("shop::Cache::index").acquisitions == 1
// expect: lock("shop::Cache::filled").kind == "condvar" and lock("shop::Cache::filled").timeouts == 1
// expect: any(f.subject == "shop::Cache::mutex" and "touch() waits behind" in f.text and "evict()" in f.text for f in view("summary").findings)
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "asleep.h"

namespace shop {
struct Cache {
    long hits = 0;
    std::mutex mutex, guard;
    std::shared_mutex index;
    std::condition_variable filled;
};
}
static std::atomic<int> tid;

__attribute__((noinline)) void touch(shop::Cache &cache) {
    tid = gettid();
    std::lock_guard<std::mutex> lock(cache.mutex);
    cache.hits++;
}

__attribute__((noinline)) std::thread evict(shop::Cache &cache) {
    std::lock_guard<std::mutex> lock(cache.mutex);
    std::thread other(touch, std::ref(cache));
    while (!tid) usleep(1000);
    await_sleep(tid);
    usleep(300000);
    return other;
}

int main() {
    auto cache = std::make_shared<shop::Cache>();
    evict(*cache).join();
    std::shared_lock<std::shared_mutex> reading(cache->index);
    std::unique_lock<std::mutex> lock(cache->guard);
    cache->filled.wait_for(lock, std::chrono::milliseconds(1));
}
