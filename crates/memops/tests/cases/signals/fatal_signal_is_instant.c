// build: gcc -O2 -g -pthread
// A thread that sends its own process a fatal signal goes no further, whichever thread takes the signal.
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_t first;

static void *to_process(void *unused) { kill(getpid(), SIGTERM), _exit(1); }
static void *to_thread(void *unused) { pthread_kill(first, SIGUSR1), _exit(1); }
static void *real_time(void *unused) { sigqueue(getpid(), SIGRTMIN, (union sigval){0}), _exit(1); }

int main(void) {
    void *(*const senders[])(void *) = {to_process, to_thread, real_time};
    const int expected[] = {SIGTERM, SIGUSR1, SIGRTMIN};
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            pthread_t sender;
            first = pthread_self();
            pthread_create(&sender, NULL, senders[i], NULL);
            pthread_join(sender, NULL);
        }
        int status;
        wait(&status);
        assert(WIFSIGNALED(status) && WTERMSIG(status) == expected[i]);
    }
    puts("all ended by their signal");
}
