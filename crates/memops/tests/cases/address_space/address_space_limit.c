// build: gcc -O2 -g -fno-builtin -pthread
// Under RLIMIT_AS, what fits natively fits and what does not is refused, before and after an exec.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("modest").blocks == 2
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define LIMIT (2L << 30)

__attribute__((noipa)) static void *modest(void *unused) {
    volatile char *block = malloc(LIMIT / 8);
    block[LIMIT / 16] = 1;
    free((void *)block);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc == 1) assert(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT}) == 0);
    struct rlimit limit;
    assert(getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == LIMIT && malloc(LIMIT) == NULL);
    pthread_t thread;
    assert(pthread_create(&thread, NULL, modest, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (argc == 1) execl(argv[0], argv[0], "limited", NULL);
    puts("fitted");
}
