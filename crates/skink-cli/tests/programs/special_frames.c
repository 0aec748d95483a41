// Time in PLT stubs, the vDSO, a signal handler on its own stack, and a callback from libc.
#include "burn.h"
#include <signal.h>
#include <stdlib.h>

// The loop stores nothing. On some processors, a slow store would take nearly every interrupt away from the stub.
SEPARATE void through_plt(void) {
    long count = 0;
    for (long end = cpu_ms() + 400; cpu_ms() < end;)
        for (int i = 0; i < 100000; i++) count = labs(count + 1);
    sink += count;
}

SEPARATE void through_vdso(void) {
    struct timespec now;
    for (long end = cpu_ms() + 200; cpu_ms() < end;)
        for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

SEPARATE void in_handler(int signal) { BURN(200 + signal); }

SEPARATE void through_signal(void) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, 0);
    raise(SIGUSR1);
    sink++;
}

SEPARATE int in_callback(const void *left, const void *right) {
    BURN(200);
    return left == right;
}

SEPARATE void through_libc(void) {
    int pair[2] = {0};
    qsort(pair, 2, sizeof *pair, in_callback);
    sink += pair[0];
}

int main(void) {
    through_plt();
    through_vdso();
    through_signal();
    through_libc();
    return sink == 0;
}
