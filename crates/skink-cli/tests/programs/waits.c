// Alternates work with waits that the kernel does not restart, then sleeps. Prints how many calls
// failed, how often the long sleep was woken, and whether a blocked write came back short.
#include "burn.h"
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

static int failures;

SEPARATE void work(void) { BURN(4); }

SEPARATE void short_waits(int epoll) {
    struct epoll_event event;
    failures += nanosleep(&(struct timespec){0, 2000000}, 0) != 0;
    failures += poll(0, 0, 2) != 0;
    failures += epoll_wait(epoll, &event, 1, 2) != 0;
}

SEPARATE long long_sleep(void) {
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    failures += nanosleep(&(struct timespec){1, 0}, 0) != 0;
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw - before.ru_nvcsw;
}

SEPARATE int blocked_write_is_short(void) {
    static char buffer[1 << 20];
    FILE *reader = popen("sleep 0.2; cat >/dev/null", "w");
    int is_short = write(fileno(reader), buffer, sizeof buffer) != sizeof buffer;
    pclose(reader);
    return is_short;
}

int main(void) {
    int epoll = epoll_create1(0);
    for (int round = 0; round < 100; round++) {
        work();
        short_waits(epoll);
    }
    long wakes = long_sleep();
    printf("%d %ld %d\n", failures, wakes, blocked_write_is_short());
}
