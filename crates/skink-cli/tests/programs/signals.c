// Uses the sampler's signal in every way that a program may, and prints what it sees.
#include "burn.h"
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile int received;
static void count(int signal) { received += signal == SIGURG; }

SEPARATE void all_blocked(void) { BURN(300); }
SEPARATE void with_own_handler(void) { BURN(300); }
SEPARATE void after_reset(void) { BURN(300); }
SEPARATE void urg_blocked(void) { BURN(300); }
SEPARATE void both_blocked(void) { BURN(300); }
SEPARATE void unblock(sigset_t *set) { sigprocmask(SIG_UNBLOCK, set, 0); sink++; }
SEPARATE void after_exec(void) { BURN(300); }

int main(int count_of_arguments, char **arguments) {
    sigset_t all, urg, seen;
    sigfillset(&all);
    sigemptyset(&urg);
    sigaddset(&urg, SIGURG);
    if (count_of_arguments > 1) {
        sigaddset(&urg, SIGWINCH);
        unblock(&urg);
        after_exec();
        return puts("after exec") < 0;
    }

    sigprocmask(SIG_BLOCK, &all, 0);
    all_blocked();
    sigprocmask(SIG_BLOCK, 0, &seen);
    printf("blocked %d\n", sigismember(&seen, SIGURG));
    sigpending(&seen);
    printf("pending %d\n", sigismember(&seen, SIGURG));
    unblock(&all);

    printf("was default %d\n", signal(SIGURG, count) == SIG_DFL);
    with_own_handler();
    raise(SIGURG);
    printf("received %d\n", received);
    printf("was ours %d\n", signal(SIGURG, SIG_DFL) == count);
    after_reset();

    sigprocmask(SIG_BLOCK, &urg, 0);
    urg_blocked();
    unblock(&urg);

    sigaddset(&urg, SIGWINCH);
    sigprocmask(SIG_BLOCK, &urg, 0);
    both_blocked();
    unblock(&urg);

    sigprocmask(SIG_BLOCK, &urg, 0);
    BURN(20);
    fflush(stdout);
    execl(arguments[0], arguments[0], "again", NULL);
    return 1;
}
