// build: g++ -O2 -g -std=c++17
// build: clang++ -O2 -g -std=c++17
// Values behind variant, function, shared_ptr, sets, nested vectors, a pool template, mixins and a thread-local.
// expect: member("Bid", "price").reads == 500 and member("Bid", "size").reads == 0
// expect: member("Ask", "limit").reads == 500 and member("Ask", "venue").reads == 0
// expect: member("Tuning", "gain").reads == 300 and member("Tuning", "bias").reads == 0
// expect: member("Texture", "width").reads == 400 and member("Texture", "depth").reads == 0
// expect: member("Key", "weight").reads == 200 and member("Pixel", "green").reads == 600
// expect: member("Pixel", "red").reads == 0 and member("Pixel", "blue").reads == 0
// expect: member("Bullet", "speed").reads == 640 and member("Bullet", "range").reads == 0
// expect: member("Widget", "references").writes == 701 and member("Widget", "area").reads == 700
// expect: member("Context", "depth").writes == 800 and member("Context", "errors").writes == 0
// expect: member("Cat", "lives").reads == 50 and member("Cat", "legs").reads == 50 and member("Dog", "legs").reads == 50
// expect: member("Hybrid", "power").reads == 900 and member("Hybrid", "cells").reads == 900
// expect: member("Slot", "due").reads == 1000 and member("Slot", "spare").reads == 0
// expect: member("Vertex", "y").reads == 960 and member("Vertex", "x").reads == 0
#include <array>
#include <cstdio>
#include <deque>
#include <forward_list>
#include <functional>
#include <memory>
#include <set>
#include <variant>
#include <vector>
template <class T> const volatile T &once(const T &x) { return x; }
#define APART __attribute__((noinline))

struct Bid { long size = 0, price = 1; };
struct Ask { int venue = 0, limit = 2; };
struct Tuning { double bias = 0, gain = 1, spare[4] = {}; };
struct Texture { long depth = 0, width = 3; };
struct Key { long id, weight; bool operator<(const Key &other) const { return id < other.id; } };
struct Pixel { float red = 0, green = 1, blue = 0; };
struct Bullet { long range = 0, speed = 1; };
template <class T> struct Pool {
    long used = 0;
    std::aligned_storage_t<sizeof(T), alignof(T)> cells[64];
    T *make() { return new (&cells[used++]) T; }
    T &operator[](long index) { return *reinterpret_cast<T *>(&cells[index]); }
};
template <class T> struct Counted { volatile int references = 0; APART void keep() { references = 1; } };
struct Named { const char *name = ""; };
struct Widget : Named, Counted<Widget> { long area = 1; };
struct Context { long errors; volatile long depth; };
struct Animal { virtual ~Animal() = default; virtual long noise() const = 0; long legs = 4; };
struct Cat : Animal { long noise() const override { return once(lives); } long lives = 9; };
struct Dog : Animal { long noise() const override { return once(tricks); } long tricks = 2; };
struct Vehicle { virtual ~Vehicle() = default; long power = 1; };
struct Petrol : virtual Vehicle { long tank = 1; };
struct Electric : virtual Vehicle { APART long range() { return once(power) * once(cells); } long cells = 2; };
struct Hybrid : Petrol, Electric {};
struct Slot { long spare = 0, due = 1; };
struct Vertex { float x = 0, y = 1; };
struct Mesh { long id = 0; std::array<Vertex, 8> corners; };

thread_local Context context;

APART long quotes(const std::vector<std::variant<Bid, Ask>> &all) {
    long sum = 0;
    for (auto &quote : all) {
        if (auto *bid = std::get_if<Bid>(&quote)) sum += once(bid->price);
        else sum += once(std::get<Ask>(quote).limit);
    }
    return sum;
}
APART double call(const std::function<double()> &function) { return function(); }
APART long width(std::weak_ptr<Texture> texture) { return once(texture.lock()->width); }
APART float greens(const std::vector<std::vector<Pixel>> &image) {
    float sum = 0;
    for (size_t y = 0; y < image.size(); y++)
        for (size_t x = 0; x < image[y].size(); x++) sum += once(image[y][x].green);
    return sum;
}
APART long speed(Pool<Bullet> &pool, long index) { return once(pool[index].speed); }
APART long chorus(const std::vector<std::unique_ptr<Animal>> &animals) {
    long sum = 0;
    for (auto &animal : animals) sum += once(animal->legs) + animal->noise();
    return sum;
}
APART long due(const std::deque<Slot> &slots, size_t index) { return once(slots[index].due); }

int main() {
    double total = 0;
    std::vector<std::variant<Bid, Ask>> all(1000);
    for (int i = 0; i < 1000; i += 2) all[i].emplace<Ask>();
    total += quotes(all);
    std::function<double()> function = [tuning = Tuning{}] { return once(tuning.gain); };
    for (int i = 0; i < 300; i++) total += call(function);
    auto texture = std::make_shared<Texture>();
    for (int i = 0; i < 400; i++) total += width(texture);
    std::set<Key> keys;
    for (long i = 0; i < 200; i++) keys.insert({i, 1});
    for (auto &key : keys) total += once(key.weight);
    std::vector<std::vector<Pixel>> image(20);
    for (auto &row : image) row = std::vector<Pixel>(30);
    total += greens(image);
    auto *pool = new Pool<Bullet>;
    for (int i = 0; i < 64; i++) pool->make();
    for (int i = 0; i < 640; i++) total += speed(*pool, i % 64);
    auto *widget = new Widget;
    for (int i = 0; i < 700; i++) widget->keep(), total += once(widget->area);
    for (int i = 0; i < 800; i++) context.depth = i;
    std::vector<std::unique_ptr<Animal>> animals;
    for (int i = 0; i < 50; i++) animals.push_back(std::make_unique<Cat>());
    for (int i = 0; i < 50; i++) animals.push_back(std::make_unique<Dog>());
    total += chorus(animals);
    Electric *electric = new Hybrid;
    for (int i = 0; i < 900; i++) total += electric->range();
    std::deque<Slot> slots(500);
    for (int i = 0; i < 1000; i++) total += due(slots, i % 500);
    std::forward_list<Mesh> meshes(120);
    for (auto &mesh : meshes)
        for (auto &corner : mesh.corners) total += once(corner.y);
    std::printf("%.0f\n", total);
}
