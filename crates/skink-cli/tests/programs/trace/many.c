// Built with -finstrument-functions. Every call has a path of its own, while a timer's handler interrupts the probes.
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static volatile long ticks;

static void left(int depth);
static void right(int depth) { if (depth > 0) { left(depth - 1); right(depth - 1); } }
static void left(int depth) { if (depth > 0) { left(depth - 1); right(depth - 1); } }
static void descend(int depth) { if (depth > 0) descend(depth - 1); }
static void on_tick(int signal) { (void)signal; ticks++; }

int main(void) {
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    descend(9999);
    left(20);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld\n", ticks);
}
