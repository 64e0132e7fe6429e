// build: gcc -O2 -g -fno-builtin -pthread
// With every descriptor in use, threads and children still start and are recorded.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("allocate").blocks == 2
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void *kept;
__attribute__((noipa)) static void *allocate(void *unused) { return kept = malloc(10); }

int main(void) {
    assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}) == 0);
    while (dup(0) >= 0) {}
    pthread_t thread;
    assert(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (fork() == 0) _exit(allocate(NULL) == NULL);
    int status;
    wait(&status);
    return status != 0;
}
