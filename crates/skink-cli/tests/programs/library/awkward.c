// Ways of life that a program which links the library must keep. The argument names one.
#include "../burn.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <skink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? 0 : (printf("line %d: %s\n", __LINE__, skink_last_error()), exit(1), 0))

#ifdef PLUGIN
SEPARATE void PLUGIN(void) { BURN(150); }
SEPARATE void run(void) { PLUGIN(), sink++; }

#ifdef STARTS
__attribute__((constructor)) static void on_load(void) { CHECK(!skink_start(NULL)); }
__attribute__((destructor)) static void on_unload(void) { CHECK(!skink_stop() && !skink_save("profile.json.gz")); }
#endif

#else
static pthread_mutex_t jit_lock = PTHREAD_MUTEX_INITIALIZER;
static char memory[64];
static skink_code_info stub = {sizeof stub, .name = "stub"};

SEPARATE static void work(void) { BURN(150); }

static void run_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "run"))();
    dlclose(plugin);
}

static void lock(void) { pthread_mutex_lock(&jit_lock); }
static void unlock(void) { pthread_mutex_unlock(&jit_lock); }
static void in_child(void) { _exit(skink_state() != SKINK_STOPPED); }

static void *compile(void *unused) {
    for (skink_code *code;; usleep(10)) lock(), skink_code_register(&stub, memory, 1, &code), skink_code_discard(code), unlock();
    return unused;
}

static void *save(void *unused) {
    pthread_cancel(pthread_self());
    CHECK(!skink_save("profile.json.gz"));
    pthread_testcancel();
    return unused;
}

static void in_fiber(void) { for (long i = 0; i < 200000000; i++) sink++; }

int main(int count, char **arguments) {
    const char *way = arguments[count - 1];
    alarm(60);
    if (!strcmp(way, "constructor")) return run_plugin("./starts.so"), 0;
    if (!strcmp(way, "fork")) pthread_atfork(lock, unlock, in_child);
    sigset_t all;
    sigfillset(&all), sigdelset(&all, SIGALRM);
    if (!strcmp(way, "blocked")) sigprocmask(SIG_BLOCK, &all, NULL);

    CHECK(!skink_start(NULL));
    pthread_t thread;
    if (!strcmp(way, "plugins")) {
        run_plugin("./one.so"), run_plugin("./two.so"), run_plugin("./one.so");
    } else if (!strcmp(way, "fork")) {
        pthread_create(&thread, NULL, compile, NULL);
        for (int round = 0, status; round < 100; round++) CHECK(waitpid(fork(), &status, 0) > 0 && status == 0);
    } else if (!strcmp(way, "descriptors")) {
        skink_code *code;
        struct stat status;
        CHECK(!skink_write_jitdump("."));
        for (int number = 3; number < 16; number++) close(number), open("own", O_CREAT | O_WRONLY, 0600);
        CHECK(!skink_code_register(&stub, memory, 1, &code) && !stat("own", &status) && status.st_size == 0);
    } else if (!strcmp(way, "cancel")) {
        void *result;
        pthread_attr_t small;
        pthread_attr_init(&small), pthread_attr_setstacksize(&small, 32 << 10);
        work();
        CHECK(!pthread_create(&thread, &small, save, NULL) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    } else if (!strcmp(way, "blocked")) {
        BURN(100);
        CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1);
        skink_register_thread();
        work();
    } else if (!strcmp(way, "fiber")) {
        static struct { char guard[8192], stack[1024]; } fiber_memory;
        ucontext_t back, fiber;
        skink_register_thread();
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = fiber_memory.stack, .ss_size = sizeof fiber_memory.stack}, fiber.uc_link = &back;
        makecontext(&fiber, in_fiber, 0), swapcontext(&back, &fiber);
        for (size_t at = 0; at < sizeof fiber_memory.guard; at++) CHECK(!fiber_memory.guard[at]);
    } else if (!strcmp(way, "exit")) {
        printf("done\n");
        pthread_exit(NULL);
    }
    CHECK(!skink_stop() && !skink_save("profile.json.gz"));
    printf("done\n");
}
#endif
