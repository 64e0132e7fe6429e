// Prints where the compiler puts each base of these classes.
#include <cstdio>
#include <list>

namespace zoo {
struct Animal { long legs = 0; virtual ~Animal() {} };
struct Tagged { char tag = 0; };
struct Swimmer : virtual Animal { int fins = 0; };
struct Flyer : virtual Animal, virtual Tagged { long wings = 0; };
struct Duck : Swimmer, Flyer { short quacks = 0; static int count; };
struct Visitor { virtual void visit() {} };
struct Keeper : virtual Visitor { long keys = 0; };
struct Head : Keeper, virtual Tagged { char rank = 0; };
int Duck::count;
}
using namespace zoo;
std::list<Tagged> queue(1);

template <class Base, class Class> void print(const char *name, const char *base) {
    Class object;
    std::printf("%s %s %td\n", name, base, (char *)static_cast<Base *>(&object) - (char *)&object);
}
#define PRINT(Class, Base) print<Base, Class>("zoo::" #Class, "zoo::" #Base)

int main() {
    PRINT(Swimmer, Animal);
    PRINT(Flyer, Animal);
    PRINT(Flyer, Tagged);
    PRINT(Duck, Swimmer);
    PRINT(Duck, Flyer);
    PRINT(Duck, Animal);
    PRINT(Duck, Tagged);
    PRINT(Keeper, Visitor);
    PRINT(Head, Keeper);
    PRINT(Head, Tagged);
}
