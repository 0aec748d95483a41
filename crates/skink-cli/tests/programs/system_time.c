// Takes turns of uneven length, so as not to keep step with the kernel's tick, between user code and
// the kernel. Prints the kernel's share of the CPU time.
//
// Reading the CPU clock lets the kernel preempt a thread between two ticks, which hides that work from a
// timer. So each turn is a fixed amount of work that lasts several ticks, and the clock is read between turns.
#include "burn.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SEPARATE void in_user_code(void) {
    for (long left = (10 + rand() % 31) * 1000000L; left > 0; left--) sink++;
}

SEPARATE void in_system_calls(int file) {
    static char buffer[1 << 16];
    for (int left = 80 + rand() % 171; left > 0; left--) sink += read(file, buffer, sizeof buffer);
}

int main(void) {
    int file = open("/dev/urandom", O_RDONLY);
    long system_ms = 0;
    while (cpu_ms() < 3000) {
        in_user_code();
        system_ms -= cpu_ms();
        in_system_calls(file);
        system_ms += cpu_ms();
    }
    printf("%f\n", 100.0 * system_ms / cpu_ms());
}
