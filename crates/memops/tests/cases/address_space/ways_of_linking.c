// build: gcc -O2 -g -fno-builtin -pthread -static-pie
// build: gcc -O2 -g -fno-builtin -pthread -static
// build: gcc -O2 -g -fno-builtin -pthread -fno-pie -no-pie
// build: gcc -O2 -g -fno-builtin -pthread -fno-plt -Wl,-z,now
// build: musl-gcc -O2 -g -fno-builtin -pthread -static
// build: musl-gcc -O2 -g -fno-builtin -pthread
// The heap, globals, threads and signals are seen however the program is linked.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("make_item").blocks == 200 and site("make_item").bytes == 4800
// expect: site("make_item").end_bytes == 0 and site("make_item").type == "item"
// expect-exact: member("item", "weight").writes == 200 and member("item", "spare").writes == 0
// expect-exact: member("totals", "signals").writes == 2
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct item { volatile long weight, spare[2]; };
volatile struct totals { long unused, signals; } totals;
static __thread int made;

__attribute__((noipa)) static void weigh(struct item *item) { item->weight = ++made; }

__attribute__((noipa)) static struct item *make_item(void) {
    struct item *item = malloc(sizeof *item);
    weigh(item);
    return item;
}

static void count(int signal) { totals.signals++; }

static void *work(void *unused) {
    for (int i = 0; i < 100; i++) free(make_item());
    raise(SIGUSR1);
    return NULL;
}

int main(void) {
    pthread_t thread;
    signal(SIGUSR1, count);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    work(NULL);
    printf("%d %ld\n", made, totals.signals);
}
