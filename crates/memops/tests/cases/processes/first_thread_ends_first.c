// build: gcc -O2 -g -fno-builtin -pthread
// The process lives on, and is recorded, after its first thread has ended.
// record: --mode exact
// record: --mode light
// expect: view("summary").complete and site("outlive").blocks == 12
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

void *kept[12];

static void *outlive(void *first) {
    pthread_join((pthread_t)first, NULL);
    for (int i = 0; i < 12; i++) kept[i] = malloc(40);
    return NULL;
}

int main(void) {
    pthread_t thread;
    puts("leaving");
    pthread_create(&thread, NULL, outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
