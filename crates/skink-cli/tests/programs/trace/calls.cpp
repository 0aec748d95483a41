// Built with -finstrument-functions. Its argument says how it ends.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;
static jmp_buf landing;

static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
static inline __attribute__((always_inline)) void inlined() { sink = 1; }
static void helper() { inlined(); }
static void thrower(int depth) { if (depth == 0) throw 1; thrower(depth - 1); }
static void after_catch() {}
static void catcher() { try { thrower(2); } catch (int) { after_catch(); } }
static void jumper() { longjmp(landing, 1); }
static void jumped_over() { jumper(); }
static void after_jump() {}
static void protect() { if (!setjmp(landing)) jumped_over(); }
static void *worker(void *) { for (int i = 0; i < 1000; i++) helper(); return nullptr; }
static void in_child() {}
static void forker() { if (fork() == 0) { in_child(); _exit(0); } wait(nullptr); }
static void napper() { usleep(50000); }
static void ending(const char *how) { napper(); fflush(stdout); if (!strcmp(how, "kill")) raise(SIGKILL); exit(4); }

// Each is likely to get the address that the last one had.
static void use_plugin(const char *path, const char *name) {
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)())dlsym(plugin, name))();
    dlclose(plugin);
}

int main(int, char **arguments) {
    printf("%d\n", fib(15));
    catcher();
    protect();
    after_jump();
    pthread_t threads[3];
    for (auto &thread : threads) pthread_create(&thread, nullptr, worker, nullptr);
    for (auto &thread : threads) pthread_join(thread, nullptr);
    fflush(stdout);
    forker();
    use_plugin("./first.so", "first");
    use_plugin("./other.so", "other");
    ending(arguments[1]);
}
