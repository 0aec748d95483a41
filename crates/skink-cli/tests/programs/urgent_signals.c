// Like Go's runtime, sends SIGURG to a busy thread and sends no other until that one has been handled. It prints how
// many arrived. With an argument, it instead blocks SIGWINCH before or after it handles SIGURG, and prints
// whether one became pending.
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static sem_t handled;
static volatile int worker_id, is_done;

static void on_urgent(int signal) { sem_post(&handled); }

SEPARATE void *spin(void *unused) {
    worker_id = syscall(SYS_gettid);
    BURN(100);
    while (!is_done) sink++;
    return 0;
}

int main(int count, char **arguments) {
    if (count > 1) {
        sigset_t resize;
        sigemptyset(&resize);
        sigaddset(&resize, SIGWINCH);
        if (*arguments[1] == 'a') signal(SIGURG, on_urgent);
        sigprocmask(SIG_BLOCK, &resize, 0);
        signal(SIGURG, on_urgent);
        is_done = 1;
        spin(0);
        return printf("%d\n", sigtimedwait(&resize, 0, &(struct timespec){0}) == SIGWINCH) < 0;
    }
    sem_init(&handled, 0, 0);
    signal(SIGURG, on_urgent);
    pthread_t worker;
    pthread_create(&worker, 0, spin, 0);
    while (!worker_id) usleep(1000);
    int arrived = 0;
    for (struct timespec deadline; arrived < 2000; arrived++) {
        syscall(SYS_tgkill, getpid(), worker_id, SIGURG);
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += 20;
        if (sem_timedwait(&handled, &deadline)) break;
    }
    is_done = 1;
    pthread_join(worker, 0);
    printf("%d\n", arrived);
}
