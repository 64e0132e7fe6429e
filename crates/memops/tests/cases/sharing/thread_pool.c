// build: gcc -O2 -g -pthread
// The workers of a pool live side by side, but each stage of a task starts only when the one before has ended.
// expect: view("sharing").lines == [] and member("task", "stages").writes == 150000
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { WORKERS = 3 };
static _Alignas(64) struct task { volatile long stages[WORKERS]; char rest[40]; } task;
static sem_t go[WORKERS], done;

static void *work(void *argument) {
    long stage = (long)argument;
    sem_post(&done);
    sem_wait(&go[stage]);
    for (int i = 0; i < 50000; i++) task.stages[stage] = i;
    sem_post(&done);
    return NULL;
}

int main(void) {
    pthread_t workers[WORKERS];
    sem_init(&done, 0, 0);
    for (long i = 0; i < WORKERS; i++) {
        sem_init(&go[i], 0, 0);
        pthread_create(&workers[i], NULL, work, (void *)i);
        sem_wait(&done);
    }
    // Only a worker that sleeps is seen to be woken.
    usleep(300000);
    for (int i = 0; i < WORKERS; i++) sem_post(&go[i]), sem_wait(&done);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
}
