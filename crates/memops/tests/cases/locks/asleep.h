// Lets a case wait for another thread to block, however slow the machine is.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define gettid() ((int)syscall(SYS_gettid))

// Returns once the thread sleeps in a futex call on the program's memory. memops' own lies at 0x6a0000000000.
// It takes no lock and allocates nothing.
static inline void await_sleep(int tid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/syscall", tid);
    for (unsigned long number = 0, word = 0; number != SYS_futex || word >> 40 == 0x6a; usleep(1000)) {
        char text[64] = "";
        int file = open(path, O_RDONLY);
        if (read(file, text, sizeof text - 1) < 0 || sscanf(text, "%lu %lx", &number, &word) != 2) number = 0;
        close(file);
    }
}
