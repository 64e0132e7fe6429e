// build: gcc -O2 -g
// The program finds no extra descriptor, thread, child or environment variable, and its own name and limits.
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

extern char **environ, _start[];

static int entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder)) count++;
    closedir(folder);
    return count - 2;
}

int main(int argc, char **argv) {
    assert(entries("/proc/self/task") == 1 && wait(NULL) == -1 && errno == ECHILD);
    assert(getauxval(AT_ENTRY) == (unsigned long)_start && strcmp((char *)getauxval(AT_EXECFN), argv[0]) == 0);
    char name[16];
    prctl(PR_GET_NAME, name);
    printf("%s, %d descriptors, personality %x\n", name, entries("/proc/self/fd"), personality(0xffffffff));
    printf("no new privileges %d, dumpable %d\n", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), prctl(PR_GET_DUMPABLE));
    int variables = 0;
    while (environ[variables]) variables++;
    printf("%d variables\n", variables);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        printf("%d: %lx\n", resource, limit.rlim_cur);
    }
}
