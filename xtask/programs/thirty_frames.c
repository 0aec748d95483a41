// Spins for two seconds of CPU time, 30 frames below its thread's first.
#include <time.h>

static volatile long sink;

__attribute__((noinline)) static void descend(int levels) {
    if (levels > 0) {
        descend(levels - 1);
    } else {
        while (clock() < 2 * CLOCKS_PER_SEC)
            for (int i = 0; i < 10000000; i++) sink++;
    }
    sink++;
}

int main(void) {
    descend(25);
    return 0;
}
