/* Annotations for the memops memory profiler, for C and C++. Copy this file into your project.
 *
 * Outside memops an annotation costs a few instructions and does nothing. With MEMOPS_DISABLE defined, or on a target
 * other than x86-64, it only evaluates its arguments. They are macros, so that a stack starts in your code.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef MEMOPS_H
#define MEMOPS_H

/* Keeps reads and writes by offset for the `size` bytes at `pointer`, which lie in a live heap or pool block. */
#define MEMOPS_HISTOGRAM(pointer, size) MEMOPS_REQUEST_(0x4d4f0001, pointer, size)

/* Declares that your own allocator has handed out the `size` bytes at `pointer`. */
#define MEMOPS_POOL_ALLOC(pointer, size) MEMOPS_REQUEST_(0x4d4f0002, pointer, size)

/* Declares that the pool block at `pointer` has been given back. */
#define MEMOPS_POOL_FREE(pointer) MEMOPS_REQUEST_(0x4d4f0003, pointer, 0)

/* Stops and restarts the counting of accesses, in all threads of this process. */
#define MEMOPS_PAUSE() MEMOPS_REQUEST_(0x4d4f0004, 0, 0)
#define MEMOPS_RESUME() MEMOPS_REQUEST_(0x4d4f0005, 0, 0)

#if defined(__x86_64__) && defined(__LP64__) && defined(__GNUC__) && !defined(MEMOPS_DISABLE)

/* The rotations add up to two full turns and the exchange is with itself, so a processor changes only the flags.
 * A translator recognises the sequence, reads the request at %rax and answers in %rdx. */
#define MEMOPS_REQUEST_(code, first, second)                                                       \
    do {                                                                                           \
        unsigned long memops_words_[6] = {code, 0, 0, 0, 0, 0};                                    \
        unsigned long memops_answer_ = 0;                                                          \
        memops_words_[1] = (unsigned long)(first);                                                 \
        memops_words_[2] = (unsigned long)(second);                                                \
        __asm__ __volatile__("{rolq $3, %%rdi|rol rdi, 3}\n\t{rolq $13, %%rdi|rol rdi, 13}\n\t"    \
                             "{rolq $61, %%rdi|rol rdi, 61}\n\t{rolq $51, %%rdi|rol rdi, 51}\n\t"  \
                             "{xchgq %%rbx, %%rbx|xchg rbx, rbx}"                                  \
                             : "+d"(memops_answer_)                                                \
                             : "a"(memops_words_)                                                  \
                             : "cc", "memory");                                                    \
    } while (0)

#else

#define MEMOPS_REQUEST_(code, first, second) \
    do {                                     \
        (void)(first);                       \
        (void)(second);                      \
    } while (0)

#endif
#endif
