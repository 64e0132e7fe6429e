// build: gcc -O1 -g -fno-builtin -pthread
// build: gcc -O1 -g -fno-builtin -pthread -static
// build: gcc -O1 -g -fno-builtin -pthread -- -ljemalloc
// build: gcc -O1 -g -fno-builtin -pthread -- -ltcmalloc_minimal
// build: gcc -O1 -g -fno-builtin -pthread -- -lmimalloc
// requires: lib:libjemalloc.so lib:libtcmalloc_minimal.so lib:libmimalloc.so
// An allocator's free memory and its own lists hold nothing, in a forked child too. The argument of a finished thread
// is lost. What is kept has a path.
// record: --mode light
// expect: leaked("definite", "lose_behind_freed") == 2 * 50 * 100 and leaked("definite", "lose_argument") == 72
// expect: all(calls(leak, "lose_behind_freed") or calls(leak, "lose_argument") or "tcmalloc" in leak.stack[0].module for leak in view("leaks").leaks)
// expect: [group.held_by for group in view("leaks").reachable if calls(group, "keep")] == [["cache.head", "node::next"]]
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct node { long key; struct node *next; };
struct { long count; struct node *head; } cache;

__attribute__((noipa)) static void keep(long key) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){key, cache.head};
    cache.head = node;
}

__attribute__((noipa)) static void lose_behind_freed(void) {
    void *volatile *holder = malloc(100000);
    for (int i = 0; i < 50; i++) holder[5000 + i] = calloc(1, 100);
    free((void *)holder);
}

static void *ignore(void *argument) { return NULL; }

__attribute__((noipa)) static void lose_argument(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, ignore, malloc(72));
    pthread_join(thread, NULL);
}

int main(void) {
    for (long key = 0; key < 100; key++) keep(key);
    lose_argument();
    if (fork() != 0) wait(NULL);
    lose_behind_freed();
}
