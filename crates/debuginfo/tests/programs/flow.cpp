// Functions for the data-flow tests. None of them runs.
#include <vector>
#define ONCE(x) (*(volatile decltype(x) *)&(x))

struct Named { long id; virtual ~Named(); };
struct Sized { long size; virtual long area(); };
struct Tile : Named, Sized { long depth; long area() override; };
struct Particle { double charge, mass; };
struct Cloud { long age; std::vector<Particle> particles; };
template <class T> struct Boxed : Sized { T value = 1; long area() override { return value; } };

Named::~Named() {}
long Sized::area() { return size; }
long Tile::area() { return depth; }
__attribute__((noinline)) void may_throw(long when) { if (when) throw when; }

long case_bases(Tile &tile) {
    ONCE(tile.size) = 1; // is: Tile.size
    return ONCE(tile.id); // is: Tile.id
}

double case_vector(Cloud *cloud) {
    double sum = 0;
    for (Particle &particle : cloud->particles)
        sum += ONCE(particle.mass); // is: Particle.mass
    return sum;
}

void case_handler(Cloud *cloud, Particle *particle) {
    try {
        may_throw(cloud->age);
    } catch (long) {
        ONCE(particle->charge) = 0; // is: Particle.charge
    }
    ONCE(cloud->age) = 0; // is: Cloud.age
}

void *make_boxed() { return new Boxed<unsigned long>; }

int main() {}
