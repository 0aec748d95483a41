#define _GNU_SOURCE
#include <time.h>

// Keeps a function whole and apart: not inlined, cloned or merged with an equal one.
#define SEPARATE __attribute__((noipa))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) long cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Uses this much of the thread's CPU time, in the function that it stands in.
#define BURN(ms) \
    for (long end_ = cpu_ms() + (ms); cpu_ms() < end_;) \
        for (int i_ = 0; i_ < 200000; i_++) sink++
