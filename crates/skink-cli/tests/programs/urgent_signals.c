// Like Go's runtime, sends SIGURG to a busy thread and sends no other until that one has been handled. It prints how
// many arrived. With an argument, it instead blocks every signal and has SIGURG sent to it while it is busy.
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
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, 0);
        kill(getpid(), SIGURG);
        return printf("%s\n", sigtimedwait(&all, 0, &(struct timespec){0}) == SIGURG ? "pending" : "lost") < 0;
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
