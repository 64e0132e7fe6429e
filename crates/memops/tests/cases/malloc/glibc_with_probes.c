// build: gcc -O2 -g -fno-builtin -pthread
// On a glibc built with SystemTap probes, every firing is counted, with no privilege.
// libc: probed
// record: --mode exact
// record: --mode light
// expect: view("malloc").source == "probes"
// expect: events("memory_arena_new") == 3 and events("memory_arena_reuse_free_list") == 2
// expect: events("memory_mallopt") == 1 and events("memory_mallopt_top_pad") == 1
// expect: events("memory_malloc_retry") == 1 and events("memory_arena_retry") == 1
// expect: events("memory_sbrk_less") == 33 and events("memory_heap_new") == 3
#include "glibc_without_probes.c"
