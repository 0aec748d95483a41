// Takes turns of uneven length, so as not to keep step with the kernel's tick, between user code and
// the kernel. Prints the kernel's share of the CPU time.
#include "burn.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

SEPARATE void in_user_code(void) { BURN(1 + rand() % 13); }

SEPARATE void in_system_calls(int file) {
    static char buffer[1 << 16];
    for (long end = cpu_ms() + 1 + rand() % 9; cpu_ms() < end;) sink += read(file, buffer, sizeof buffer);
}

int main(void) {
    int file = open("/dev/urandom", O_RDONLY);
    long system_ms = 0;
    while (cpu_ms() < 4000) {
        in_user_code();
        system_ms -= cpu_ms();
        in_system_calls(file);
        system_ms += cpu_ms();
    }
    printf("%f\n", 100.0 * system_ms / cpu_ms());
}
