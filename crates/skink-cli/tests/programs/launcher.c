// Starts itself in every way that libc offers, each time in an environment of its own choosing.
#include "burn.h"
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// Long enough to meet a tick on a busy machine, where no perf event samples it.
// Reading the CPU clock lets the kernel preempt a thread between two ticks, which can hide all of a short burst from a
// timer. So this reads it far less often than `BURN` does.
#define WORK() \
    for (long end = cpu_ms() + 100; cpu_ms() < end;) \
        for (int i = 0; i < 20000000; i++) sink++

SEPARATE void child_work(void) { WORK(); }
SEPARATE void forked_work(void) { WORK(); }

#define IN_CHILD(how, statement) \
    do { if (how() == 0) { statement; _exit(9); } wait(0); } while (0)

int main(int count, char **arguments) {
    if (count > 1) {
        for (int i = 1; i < count; i++) printf("%s ", arguments[i]);
        for (char **entry = environ; *entry; entry++) printf("%.12s ", *entry);
        puts("");
        child_work();
        return 0;
    }
    char *self = arguments[0], *own[] = {"ONLY=this", 0}, line[200];
    static char *large[2000];
    for (int i = 0; i < 1999; i++) large[i] = "MANY=1";
#define ARGUMENTS(name) (char *[]){self, name, 0}

    IN_CHILD(fork, forked_work(); exit(0));
    IN_CHILD(vfork, execve(self, ARGUMENTS("execve"), own));
    IN_CHILD(vfork, execve(self, ARGUMENTS("large"), large));
    IN_CHILD(fork, execve(self, ARGUMENTS("null"), (char **)(long)(count - 1)));
    IN_CHILD(fork, execvpe(self, ARGUMENTS("execvpe"), own));
    IN_CHILD(fork, execle(self, self, "execle", "2", "3", "4", "5", "6", NULL, own));
    IN_CHILD(fork, fexecve(open(self, O_RDONLY), ARGUMENTS("fexecve"), own));
    IN_CHILD(fork, execveat(AT_FDCWD, self, ARGUMENTS("execveat"), own, 0));
    posix_spawn(0, self, 0, 0, ARGUMENTS("posix_spawn"), own), wait(0);
    posix_spawnp(0, self, 0, 0, ARGUMENTS("posix_spawnp"), own), wait(0);

    environ = own;
    IN_CHILD(fork, execv(self, ARGUMENTS("execv")));
    IN_CHILD(fork, execvp(self, ARGUMENTS("execvp")));
    IN_CHILD(fork, execl(self, self, "execl", NULL));
    IN_CHILD(fork, execlp(self, self, "execlp", NULL));
    printf("failed execl %d\n", execl("/no/such/program", "1", "2", "3", "4", "5", "6", NULL));
    fflush(stdout);
    snprintf(line, sizeof line, "'%s' system", self);
    if (system(line)) return 1;
    snprintf(line, sizeof line, "'%s' popen", self);
    return pclose(popen(line, "w"));
}
