// Prints the number of each signal that it gets. It can be stopped, and SIGQUIT ends it.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    sigset_t awaited;
    sigfillset(&awaited);
    sigdelset(&awaited, SIGTSTP);
    sigdelset(&awaited, SIGTTIN);
    sigprocmask(SIG_BLOCK, &awaited, 0);
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    alarm(300);
    for (siginfo_t info;;) {
        int number = sigwaitinfo(&awaited, &info);
        if (number == SIGQUIT || (number == SIGALRM && info.si_code == SI_KERNEL)) return number != SIGQUIT;
        if (number > 0) printf("%d\n", number);
    }
}
