// Makes as many calls as its argument says. It prints the nanoseconds of one, and its peak memory in KiB.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))
#define LAPS 10

__attribute__((noinline)) static void first(void) { __asm__ volatile(""); }
__attribute__((noinline)) static void second(void) { first(); __asm__ volatile(""); }

UNTRACED static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **arguments) {
    long calls = atol(arguments[1]) / LAPS, peak_kib = 0;
    double best = 1e30;
    for (int lap = 0; lap < LAPS; lap++) {
        double start = now_ns();
        for (long made = 0; made < calls; made += 2) second();
        double took = now_ns() - start;
        best = took < best ? took : best;
    }
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &peak_kib);
    printf("%f %ld\n", best / calls, peak_kib);
}
