/* Runs a statement until the thread has used so much CPU time, which gives about as many samples on any machine. */
#include <time.h>

static inline long thread_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_MILLISECONDS(time) for (long end = thread_milliseconds() + (time); thread_milliseconds() < end;)
