// build: gcc -O2 -g -fno-builtin -pthread
// Limits far below what the agent maps hold for the program alone, and read back the same after a fork and an exec.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEGABYTE (1L << 20)

static void *nothing(void *unused) { return NULL; }

static void check(const char *when) {
    struct rlimit space, data;
    assert(getrlimit(RLIMIT_AS, &space) == 0 && getrlimit(RLIMIT_DATA, &data) == 0);
    dprintf(1, "%s: %lu %lu %lu %lu\n", when, space.rlim_cur, space.rlim_max, data.rlim_cur, data.rlim_max);
    void *fits = malloc(16 * MEGABYTE);
    assert(fits && malloc(32 * MEGABYTE) == NULL);
    free(fits);
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MEGABYTE);
    assert(pthread_create(&thread, &small, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv) {
    if (argc > 1) return check("executed"), 0;
    assert(setrlimit(RLIMIT_AS, &(struct rlimit){60 * MEGABYTE, 70 * MEGABYTE}) == 0);
    assert(setrlimit(RLIMIT_DATA, &(struct rlimit){32 * MEGABYTE, 32 * MEGABYTE}) == 0);
    check("set");
    if (fork() == 0) {
        check("forked");
        execl(argv[0], argv[0], "again", NULL);
    }
    int status;
    wait(&status);
    return status != 0;
}
