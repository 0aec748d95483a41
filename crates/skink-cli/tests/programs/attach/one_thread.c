// Has one thread, which does what its argument says until a byte arrives on its input. It fails if it is disturbed.
#include <assert.h>
#include <fcntl.h>
#include <immintrin.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static int has_input(void) {
    return poll(&(struct pollfd){0, POLLIN}, 1, 0) > 0;
}

// Keeps its state in the upper halves of vector registers.
__attribute__((noipa, target("avx"))) static void count_in_vectors(void) {
    __m256d sums = _mm256_setzero_pd(), steps = _mm256_set_pd(4, 3, 2, 1);
    for (int i = 0; i < 2000000; i++) sums = _mm256_add_pd(sums, steps);
    assert(sums[0] == 2e6 && sums[1] == 4e6 && sums[2] == 6e6 && sums[3] == 8e6);
}

// Spends most of its time with a lock of the allocator's.
__attribute__((noipa)) static void allocate(void) {
    for (int i = 0; i < 20000; i++) {
        void *volatile block = malloc(2000 + i % 1000);
        free(block);
    }
}

static volatile sig_atomic_t urgent_signals;

static void on_urgent(int signal) {
    urgent_signals++;
}

static int has_handler_for(int signal) {
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
}

int main(int count, char **arguments) {
    static char signal_stack[1 << 16];
    const char *mode = arguments[count - 1];
    sigset_t mask;
    sigemptyset(&mask), sigaddset(&mask, SIGUSR2), sigprocmask(SIG_BLOCK, &mask, NULL);
    sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL);
    int poller = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
    printf("ready %d\n", getpid()), fflush(stdout);

    char byte;
    if (!strcmp(mode, "read")) assert(read(0, &byte, 1) == 1);
    if (!strcmp(mode, "epoll")) assert(epoll_wait(poller, &event, 1, -1) == 1);
    if (!strcmp(mode, "poll")) assert(poll(&(struct pollfd){0, POLLIN}, 1, 3600000) == 1);
    while (!strcmp(mode, "vectors") && !has_input()) count_in_vectors();
    if (!strcmp(mode, "urgent")) {
        // It takes the sampler's signal on the first byte.
        assert(read(0, &byte, 1) == 1);
        signal(SIGURG, on_urgent);
        while (!has_handler_for(SIGWINCH)) usleep(1000);
        urgent_signals = 0;
        while (!has_input()) count_in_vectors();
        assert(urgent_signals == 0);
    }
    while (!strcmp(mode, "malloc") && !has_input()) allocate();

    stack_t stack;
    sigprocmask(SIG_BLOCK, NULL, &mask), sigaltstack(NULL, &stack);
    assert(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGUSR1) && stack.ss_sp == signal_stack);
}
