// build: g++ -O2 -g
// build: clang++ -O2 -g
// Code that knows only a base is credited to the dynamic type, with multiple and virtual inheritance.
// expect: member("Duplex", "sent").reads == 100 and member("Duplex", "received").reads == 200
// expect: member("Duplex", "handle").reads == 300 and member("Duplex", "mode").reads == 0
// expect: member("Square", "layer").reads == 400 and member("Shape", "layer").reads == 900
// expect: member("Payload", "level").reads == 600 and member("Payload", "spare").reads == 0
// expect: "Duplex" in [s.type for s in view("heap").sites] and "Square" in [s.type for s in view("heap").sites]
#include <cstdio>
#include <new>
template <class T> volatile T &once(T &x) { return x; }
#define APART __attribute__((noinline))

struct Stream { virtual ~Stream() = default; long handle = 3; };
struct Writer : virtual Stream { long sent = 1; };
struct Reader : virtual Stream { long received = 2; };
struct Duplex : Writer, Reader { long mode = 0; };

struct Shape { virtual ~Shape() = default; int layer = 1; };
struct Square : Shape { double side = 2; };
struct Disc : Shape { double radius = 2; };

struct Payload { long spare, level; };
struct Slot { long used; alignas(Payload) unsigned char storage[sizeof(Payload)]; };

APART long sent(Writer *writer) { return once(writer->sent); }
APART long received(Reader *reader) { return once(reader->received); }
APART long handle(Stream *stream) { return once(stream->handle); }
APART long layer(Shape *shape) { return once(shape->layer); }
APART Shape *square() { return new Square; }
APART Shape *disc() { return new Disc; }
APART Payload *fill(Slot *slot) { return new (slot->storage) Payload{0, 1}; }
APART long level(Payload *payload) { return once(payload->level); }

int main() {
    auto *duplex = new Duplex;
    Shape *first = square(), *second = disc();
    Payload *payload = fill(new Slot);
    long total = 0;
    for (int i = 0; i < 100; i++) total += sent(duplex);
    for (int i = 0; i < 200; i++) total += received(duplex);
    for (int i = 0; i < 300; i++) total += handle(duplex);
    for (int i = 0; i < 400; i++) total += layer(first);
    for (int i = 0; i < 500; i++) total += layer(second);
    for (int i = 0; i < 600; i++) total += level(payload);
    std::printf("%ld\n", total);
}
