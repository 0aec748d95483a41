// Two threads with equal work. The second starts late, with every signal blocked.
#include "burn.h"
#include <pthread.h>
#include <signal.h>

SEPARATE void *first(void *unused) {
    pthread_setname_np(pthread_self(), "first-thread");
    BURN(1000);
    return unused;
}

SEPARATE void *second(void *unused) {
    BURN(1000);
    pthread_exit(unused);
}

int main(void) {
    pthread_t threads[2];
    pthread_create(&threads[0], 0, first, 0);
    nanosleep(&(struct timespec){0, 300000000}, 0);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, 0);
    pthread_create(&threads[1], 0, second, 0);
    return pthread_join(threads[0], 0) || pthread_join(threads[1], 0);
}
