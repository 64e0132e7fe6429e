// Functions for the data-flow tests. None of them runs.
#include <stddef.h>
#include <stdlib.h>
#define ONCE(x) (*(volatile __typeof__(x) *)&(x))
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct edge { long length; struct vertex *to; };
struct vertex { int colour; int rank; struct edge *first; };
struct link { struct link *next; };
struct job { long cost; struct link queue; long owner; };
struct slot { int key; int value; long stamp; };
struct table { long used; int counts[16]; int limits[16]; char name[24]; struct slot slots[8]; long last; };
struct text { int length; int hash; char bytes[]; };
struct header { int kind; };
struct circle { struct header header; int radius; };
struct square { struct header header; int side; };
struct plugin { struct vertex *(*find)(int); };
union word { long whole; double real; struct vertex *vertex; };
union either { struct vertex *vertex; struct slot *slot; };

struct table global_table;
static struct vertex *volatile current;
__thread struct slot own_slot;
volatile long sink;

APART void pause_here(void) { sink++; }
APART void fill(char *bytes) { ONCE(*bytes) = 1; }
APART struct vertex *lookup(int key) { return key ? current : 0; }
APART void adopt(struct edge *edge) { sink = (long)edge; }
APART void *checked_alloc(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

int case_chain(struct vertex *vertex) {
    return ONCE(ONCE(ONCE(vertex->first)->to)->rank); // is: vertex.first edge.to vertex.rank
}

int case_result(int key) {
    return ONCE(lookup(key)->rank); // is: vertex.rank
}

int case_function_pointer(struct plugin *plugin) {
    return ONCE(plugin->find(1)->colour); // is: vertex.colour
}

int case_globals(int i) {
    ONCE(global_table.last) = 1; // is: table.last
    ONCE(global_table.slots[i].value) = 2; // is: table.slots.value
    ONCE(own_slot.stamp) = 3; // is: slot.stamp
    return ONCE(current->rank); // is: vertex.rank
}

void case_indexes(struct table *table, struct slot *slots, struct text *text, long i) {
    ONCE(table->counts[i]) = 1; // is: table.counts
    ONCE(table->limits[i + 1]) = 1; // is: table.limits
    ONCE(table->limits[i - 1]) = 1; // not: table.counts
    ONCE(table->slots[i - 1].stamp) = 1; // is: table.slots.stamp
    ONCE(slots[i + 2].value) = 1; // is: slot.value
    ONCE(text->bytes[i]) = 1; // is: text.bytes
}

long case_induction(struct slot *slots, struct table *table, int count) {
    long sum = 0;
    for (int i = 0; i < count; i++)
        sum += ONCE(slots[i].stamp); // is: slot.stamp
    for (int i = 0; i < (count & 15); i++)
        sum += ONCE(table->limits[i]); // is: table.limits
    return sum;
}

long case_container(struct link *at) {
    long sum = 0;
    while (at) {
        struct job *job = (struct job *)((char *)at - offsetof(struct job, queue));
        sum += ONCE(job->cost); // is: job.cost
        at = ONCE(job->queue.next); // not: job.cost
    }
    return sum;
}

long case_spills(struct vertex **all) {
    struct edge *a = all[0]->first, *b = all[1]->first, *c = all[2]->first, *d = all[3]->first;
    struct vertex *e = all[4], *f = all[5], *g = all[6], *h = all[7], *i = all[8];
    pause_here();
    sink = ONCE(a->length) + ONCE(b->length) + ONCE(c->length) + ONCE(d->length); // is: edge.length
    return ONCE(e->rank) + ONCE(f->rank) + ONCE(g->rank) + ONCE(h->rank) + ONCE(i->rank); // is: vertex.rank
}

void case_jump_table(struct edge *edge, int choice) {
    struct vertex *to = edge->to;
    switch (choice) {
    case 0: ONCE(to->first->length) = 10; break; // is: edge.length
    case 1: ONCE(to->colour) = 11; break; // is: vertex.colour
    case 2: pause_here(); // fall through
    case 3: ONCE(to->first->to->rank) = 13; break; // is: vertex.first vertex.rank
    case 4: sink = 14; break;
    case 5: sink += 15; break;
    case 6: adopt(edge); break;
    }
}

void case_fresh(long length) {
    struct edge *edge = checked_alloc(sizeof *edge);
    ONCE(edge->length) = length; // is: edge.length
    adopt(edge);
    pause_here();
}

// A cast in one branch says nothing about the other branch, or about the test before both.
int case_branches(struct header *header) {
    if (ONCE(header->kind)) { // not: circle
        struct circle *circle = (struct circle *)header;
        pause_here();
        return ONCE(circle->radius); // is: circle.radius
    }
    return 3 * ONCE(((struct square *)header)->side); // not: circle
}

// The object that a search stops at says nothing about those that it passed.
long case_search(void **at) {
    while (ONCE(at[1])) // not: job
        at = ONCE(at[0]); // not: job
    struct job *job = (struct job *)at;
    pause_here();
    return ONCE(job->owner); // is: job.owner
}

long case_past_the_end(struct edge *edge) {
    return ONCE(*(long *)(edge + 1)); // not: edge
}

int case_two_arms(union either *either) {
    return ONCE(either->slot->value); // not: vertex
}

void case_either(int which) {
    void *block = checked_alloc(16);
    if (which) {
        struct slot *slot = block;
        ONCE(slot->key) = 1;
        pause_here();
        ONCE(slot->value) = 1; // is: slot.value
    } else {
        adopt(block);
        sink = 2;
    }
}

void case_buffer(struct table *table) {
    fill(table->name);
    pause_here();
}

double as_real(union word *word) { return ONCE(word->real); }
double as_whole(union word *word) { return word->whole; }
int as_pointer(union word *word) { return ONCE(word->vertex)->rank; }

int main(void) { return 0; }
