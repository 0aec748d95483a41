// Uses the interposed functions that differ in an older glibc. It exits with 0 if they work as they do without Skink.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
    // glibc exports `fstat` only from 2.33 on. Before that, a look-up by name finds only the agent's.
    int (*found)(int, struct stat *) = dlsym(RTLD_DEFAULT, "fstat");
    struct stat status;
    assert(found && found(open("/", O_RDONLY), &status) == 0 && S_ISDIR(status.st_mode));

#ifdef __x86_64__
    // The first version of these functions hands a file that is no program to the shell. Only x86_64 has that version, and
    // under qemu they cannot report a failure of `exec` at all.
    char *arguments[] = {"./no-program", NULL};
    int file = creat(arguments[0], 0755);
    assert(write(file, "text\n", 5) == 5 && close(file) == 0);
    pid_t child;
    assert(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == ENOEXEC);
    assert(posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) == ENOEXEC);
#endif
}
