// build: gcc -O2 -g -pthread
// Under mlockall, the program's new pages are resident at once, and the agent's do not count against its limit.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void *nothing(void *unused) { return NULL; }

static int fresh_page_is_resident(void) {
    unsigned char resident;
    assert(mincore(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096, &resident) == 0);
    return resident & 1;
}

int main(void) {
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 << 10, 64 << 10});
    // Root is exempt from the limit.
    if (geteuid() == 0) assert(seteuid(65534) == 0);
    assert(mlockall(MCL_FUTURE) == 0 && fresh_page_is_resident());
    static char stack[1 << 17];
    pthread_t thread;
    pthread_attr_t given;
    pthread_attr_init(&given);
    pthread_attr_setstack(&given, stack, sizeof stack);
    assert(pthread_create(&thread, &given, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
    assert(munlockall() == 0 && !fresh_page_is_resident());
    puts("locked");
}
