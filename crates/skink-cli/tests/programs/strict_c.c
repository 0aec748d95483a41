// Strict C has its own `signal` and its own threads. Ends as a crash handler might: with `exec`, in a
// new environment, on a signal stack with 6 KiB to spare and a guard page below it.
#define _XOPEN_SOURCE 700
#include <signal.h>
#include <sys/mman.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;
enum { LARGEST_PAGE = 1 << 16 };
static _Alignas(LARGEST_PAGE) char stack[2 * LARGEST_PAGE];

__attribute__((noipa)) int in_c11_thread(void *unused) {
    // The timer fires only for a thread that runs at a tick. Reading this clock lets the kernel switch threads between
    // ticks, so it is read less often than the kernel ticks.
    for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
        for (int i = 0; i < 6000000; i++) sink++;
    return unused ? 0 : 7;
}

static void on_crash(int number) {
    execve("/bin/echo", (char *[]){"echo", "exec ran", 0}, (char *[]){0});
    _exit(number);
}

int main(void) {
    signal(SIGURG, SIG_DFL);
    thrd_t thread;
    int result;
    if (thrd_create(&thread, in_c11_thread, 0) || thrd_join(thread, &result) || result != 7) return 1;

    mprotect(stack, LARGEST_PAGE, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = stack + LARGEST_PAGE, .ss_size = sysconf(_SC_MINSIGSTKSZ) + (6 << 10)}, 0);
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK};
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGURG);
    sigaction(SIGUSR1, &action, 0);
    return raise(SIGUSR1);
}
