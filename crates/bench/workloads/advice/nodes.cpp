// A derived class inside the nodes of a standard container.
#include <cstdio>
#include <list>
#include <string>

#include "../workload.h"

struct Entity {
    virtual ~Entity() = default;
    int id = 0;
};

struct Monster : Entity {
    std::string name;
    std::string biography;
    double health;
    char loot[64];
    double poison;
    std::string faction;
    bool asleep;
};

__attribute__((noinline)) static double tick(std::list<Monster> &monsters) {
    double sum = 0;
    for (Monster &monster : monsters)
        if (!monster.asleep) sum += monster.health -= monster.poison;
    return sum;
}

int main(int argc, char **argv) {
    std::list<Monster> monsters(20000);
    for (Monster &monster : monsters) monster.health = 1000, monster.poison = 1, monster.asleep = false;
    double sum = 0;
    for (long round = scaled(argc, argv, 1500); round > 0; round--) sum += tick(monsters);
    std::printf("%.0f\n", sum);
}
