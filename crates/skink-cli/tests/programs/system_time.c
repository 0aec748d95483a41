// Takes turns between user code and the kernel, and prints the kernel's share of the CPU time.
#include "burn.h"
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

SEPARATE void in_user_code(void) { BURN(7); }

SEPARATE void in_system_calls(int file) {
    static char buffer[1 << 16];
    for (long end = cpu_ms() + 5; cpu_ms() < end;) sink += read(file, buffer, sizeof buffer);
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
