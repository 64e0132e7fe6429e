// build: gcc -O2 -g -pthread
// record: --mode exact
// record: --no-cache-model
// Counts that a hot instruction holds at a fork stay the parent's, and more threads than have memos lose none.
// expect: member("tally", "forked").writes == 7000 + 300 + 20
// expect: member("tally", "threaded").writes == 100 * 5000
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 100 };
struct tally { volatile long forked, threaded; } tally;
static pthread_barrier_t all_alive;

__attribute__((noipa)) static void tick(int times) { while (times--) tally.forked = times; }

static void *work(void *unused) {
    pthread_barrier_wait(&all_alive);
    for (int i = 0; i < 5000; i++) tally.threaded = i;
    return unused;
}

int main(void) {
    tick(7000);
    if (fork() == 0) tick(300), _exit(0);
    wait(NULL);
    tick(20);
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_alive, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
