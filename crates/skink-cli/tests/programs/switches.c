// Hands a byte back and forth between two threads, and then computes. Prints how many perf events are mapped at the
// start, and after each of those phases. A phase ends once that number has changed.
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_MS = 3000 };
static int there[2], back[2];

static int perf_events(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) count += strstr(line, "[perf_event]") != 0;
    fclose(maps);
    return count;
}

static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;);
    return unused;
}

int main(void) {
    int at_start = perf_events();
    pthread_t thread;
    if (pipe(there) || pipe(back) || pthread_create(&thread, 0, answer, 0)) return 1;
    char byte = 0;
    do {
        for (int i = 0; i < 2000; i++)
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
    } while (perf_events() > 0 && cpu_ms() < MOST_MS);
    close(there[1]);
    pthread_join(thread, 0);
    int after_switching = perf_events();
    while (perf_events() < at_start && cpu_ms() < 2 * MOST_MS) BURN(20);
    printf("%d %d %d\n", at_start, after_switching, perf_events());
}
