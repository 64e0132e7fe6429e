// build: gcc -O2 -g -pthread
// A signal that arrives just before a blocking call is handled before the call blocks: here its handler is what
// ends the call, so a deferred one hangs.
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { ROUNDS = 1000 };
static int wake[2], done[2];
static pthread_t sleeper;

static void write_wake_up(int signal) { assert(write(wake[1], "", 1) == 1); }

static void *send_signals(void *unused) {
    char byte;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_kill(sleeper, SIGUSR1);
        assert(read(done[0], &byte, 1) == 1);
    }
    return NULL;
}

int main(void) {
    assert(pipe(wake) == 0 && pipe(done) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = write_wake_up, .sa_flags = SA_RESTART}, NULL);
    sleeper = pthread_self();
    pthread_t sender;
    pthread_create(&sender, NULL, send_signals, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        char byte;
        assert(read(wake[0], &byte, 1) == 1 && write(done[1], &byte, 1) == 1);
        for (volatile int spin = 0; spin < i * 10; spin++) {}
    }
    pthread_join(sender, NULL);
    puts("woken");
}
