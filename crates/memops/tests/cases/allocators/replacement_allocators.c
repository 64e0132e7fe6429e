// build: gcc -O2 -g -fno-builtin -pthread -- -ljemalloc
// build: gcc -O2 -g -fno-builtin -pthread -- -l:libjemalloc_pic.a -lm
// build: gcc -O2 -g -fno-builtin -pthread -- -ltcmalloc_minimal
// build: gcc -O2 -g -fno-builtin -pthread -- -l:libtcmalloc_minimal.a -lstdc++ -lm
// build: gcc -O2 -g -fno-builtin -pthread -- -lmimalloc
// requires: lib:libjemalloc.so lib:libjemalloc_pic.a lib:libtcmalloc_minimal.so lib:libtcmalloc_minimal.a lib:libmimalloc.so
// Other allocators are hooked, not replaced: their 8-byte blocks lie side by side, and each is told apart.
// record: --mode exact
// record: --mode light
// expect: site("make_left").blocks == 1000 and site("make_left").bytes == 8000 and site("make_left").end_bytes == 0
// expect: site("make_right").blocks == 1000 and site("make_right").end_bytes == 8000
// expect: site("other_calls").blocks == 4 and site("other_calls").bytes == 30 + 5000 + 640 + 3000000 and site("other_calls").end_bytes == 0
// expect-exact: member("left", "value").writes == 1000 and member("right", "value").writes == 1000
// expect-exact: site("make_left").read_bytes == 0 and site("make_left").written_bytes == 4000
#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct left { volatile int value, unused; } *lefts[1000];
struct right { volatile int unused, value; } *rights[1000];

__attribute__((noipa)) static void make_left(int i) { lefts[i] = malloc(sizeof(struct left)), lefts[i]->value = i; }
__attribute__((noipa)) static void make_right(int i) { rights[i] = malloc(sizeof(struct right)), rights[i]->value = i; }

__attribute__((noipa)) static void other_calls(void) {
    void *aligned;
    free(realloc(calloc(3, 10), 5000));
    assert(posix_memalign(&aligned, 128, 640) == 0);
    free(aligned);
    free(malloc(3000000));
}

static void *free_lefts(void *unused) {
    for (int i = 0; i < 1000; i++) free(lefts[i]);
    return NULL;
}

int main(void) {
    for (int i = 0; i < 1000; i++) make_left(i), make_right(i);
    other_calls();
    pthread_t thread;
    pthread_create(&thread, NULL, free_lefts, NULL);
    pthread_join(thread, NULL);
    assert(malloc_usable_size(rights[0]) <= 16);
    printf("%zu\n", malloc_usable_size(rights[0]));
}
