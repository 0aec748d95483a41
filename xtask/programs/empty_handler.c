// A preloaded library that interrupts every thread as Skink does, and then does nothing: the least
// that sampling at 1 kHz can cost on this machine.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct work {
    void *(*routine)(void *);
    void *argument;
};

static void on_signal(int number) { (void)number; }

static void start_clock(void) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000, .exclude_kernel = 1, .exclude_hv = 1,
    };
    int event = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0) abort();
    fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
    fcntl(event, F_SETSIG, SIGURG);
    fcntl(event, F_SETFL, O_ASYNC);
}

static void *run(void *boxed) {
    struct work work = *(struct work *)boxed;
    free(boxed);
    start_clock();
    return work.routine(work.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    struct work *work = malloc(sizeof *work);
    *work = (struct work){routine, argument};
    return ((typeof(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, run, work);
}

__attribute__((constructor)) static void start(void) {
    signal(SIGURG, on_signal);
    start_clock();
}
