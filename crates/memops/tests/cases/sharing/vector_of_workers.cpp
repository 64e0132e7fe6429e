// build: g++ -O2 -g -pthread
// Elements of a vector are grouped over their lines, and a counter that all update is truly shared.
// expect: shared("false") == [{"Worker::done"}] and shared("true") == [{"total"}]
// expect: "Give each Worker its own line: alignas(64)" in text("sharing")
// expect: memops("merge", "case.data", "case.data", "-o", "twice.data") is not None
// expect: "threads contend for total on 2 cache lines" in memops("report", "sharing", "-i", "twice.data")
#include <atomic>
#include <thread>
#include <vector>

struct Worker { std::atomic<long> done{0}; long id = 0; };
alignas(64) static std::atomic<long> total;

int main() {
    std::vector<Worker> workers(8);
    std::vector<std::thread> threads;
    for (Worker &worker : workers)
        threads.emplace_back([&worker] { for (int i = 0; i < 20000; i++) worker.done++, total++; });
    for (std::thread &thread : threads) thread.join();
}
