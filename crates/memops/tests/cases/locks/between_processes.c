// build: gcc -O2 -g -pthread
// A lock in shared memory is one lock, named by the call's own argument. A named semaphore goes by its file.
// record: --mode exact
// record: --mode light
// expect: lock("board::lock").acquisitions == 2 and lock("board::lock").contended == 1 and lock("board::lock").slept == 1
// expect: calls(lock("board::lock").waiters[0], "reader") and calls(lock("board::lock").holders[0], "writer")
// expect: [l.acquisitions for l in view("locks").locks if l.name.startswith("/dev/shm/sem.memops-")] == [2]
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "asleep.h"

struct board { long posts; pthread_mutex_t lock; };

__attribute__((noipa)) long reader(struct board *board) {
    pthread_mutex_lock(&board->lock);
    long posts = board->posts;
    pthread_mutex_unlock(&board->lock);
    return posts;
}

__attribute__((noipa)) void writer(struct board *board) {
    pthread_mutex_lock(&board->lock);
    int child = fork();
    if (child == 0) _exit(reader(board));
    await_sleep(child);
    pthread_mutex_unlock(&board->lock);
    wait(NULL);
}

int main(void) {
    struct board *board = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&board->lock, &kind);
    writer(board);

    char name[64];
    snprintf(name, sizeof name, "/memops-%d", getpid());
    if (fork() == 0) _exit(sem_wait(sem_open(name, O_CREAT, 0600, 2)));
    wait(NULL);
    sem_wait(sem_open(name, 0));
    sem_unlink(name);
}
