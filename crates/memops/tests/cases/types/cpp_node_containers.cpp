// build: g++ -O2 -g
// build: clang++ -O2 -g -std=c++17
// build: g++ -O0 -g
// Values inside deque, list, unordered_map, optional and an array from new[].
// expect: member("Task", "cost").reads == 10000 and member("Task", "owner").reads == 0
// expect: member("Entry", "size").reads == 2000 and member("Entry", "stamp").reads == 0
// expect: member("User", "score").reads == 3000 and member("User", "joined").reads == 0
// expect: member("Cell", "heat").reads == 7000 and member("Cell", "mass").reads == 0
// expect: member("Limit", "most").reads == 10 and member("Limit", "least").reads == 0
#include <cstdio>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
template <class T> volatile T &once(T &x) { return x; }

struct Task { long owner = 0, cost = 1; };
struct Entry { long stamp = 0, size = 2; };
struct User { long joined = 0, score = 3; };
struct Cell { double mass = 0, heat = 4; ~Cell() { std::fflush(stdin); } };
struct Limit { long least = 0, most = 5; };

int main() {
    std::deque<Task> tasks(1000);
    std::list<Entry> entries(200);
    std::unordered_map<int, User> users;
    for (int i = 0; i < 300; i++) users[i];
    std::unique_ptr<Cell[]> cells(new Cell[700]);
    auto limit = std::make_unique<std::optional<Limit>>(Limit{});
    double total = 0;
    for (int round = 0; round < 10; round++) {
        for (auto &task : tasks) total += once(task.cost);
        for (auto &entry : entries) total += once(entry.size);
        for (int i = 0; i < 300; i++) total += once(users.find(i)->second.score);
        for (int i = 0; i < 700; i++) total += once(cells[i].heat);
        total += once((*limit)->most);
    }
    std::printf("%.0f\n", total);
}
