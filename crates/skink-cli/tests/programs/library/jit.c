// A JIT of one function, which has a callee inlined and no frame pointer. With "self", it records and saves the
// middle of its run. With "dump", it writes a jitdump.
#include "../assembly.h"

#include <setjmp.h>
#include <skink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) ((call) == SKINK_OK ? 0 : (fprintf(stderr, "%s\n", skink_last_error()), exit(1), 0))

ASSEMBLE(host_code, GROW_TO_32 "callee_begins:" SPIN(1000000) "callee_ends:" CALL_ARGUMENT "call_ends:" SHRINK_FROM_32 RETURN);
LABEL(callee_begins);
LABEL(callee_ends);
LABEL(call_ends);

static void (*compiled)(void (*)(void));
static skink_code *code;
static jmp_buf caught;

static void nothing(void) {}

static void compile(void) {
    compiled = (void *)place(mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), host_code, host_code_end);
    skink_function *host, *callee;
    CHECK(skink_function_new("host", "a.toy", 1, 1, &host));
    CHECK(skink_function_new("callee", "b.toy", 10, 1, &callee));
    skink_inlined_call inlined[] = {{callee, {2, 3, 0}}};
    skink_position positions[] = {{0, {1, 1, 0}}, {callee_begins - host_code, {11, 5, 1}}, {callee_ends - host_code, {3, 1, 0}}};
    skink_types types[] = {{"counter", "i32", (const char *[]){"int", "float"}, 2}};
    skink_optimization records[] = {{{11, 5, 1}, types, 1, &(skink_attempt){"unroll", "too long"}, 1}};
    skink_frame_size sizes[] = {{call_ends - host_code, 32}};
    skink_code_info info = {sizeof info, host, "Fast", SKINK_OPTIMIZED, inlined, 1, positions, 3, records, 1, NULL, 0, sizes, 1};
    CHECK(skink_code_register(&info, compiled, host_code_end - host_code, &code));
    skink_function_free(host), skink_function_free(callee);
}

static long elapsed_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __attribute__((noinline)) void phase(const char *name) {
    skink_label *label;
    skink_scope scope;
    CHECK(skink_label_new(name, NULL, &label));
    CHECK(skink_label_enter(&scope, label));
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        // Reading the CPU clock lets the scheduler switch threads. Done often, it keeps this one from ever meeting a tick.
        for (long end = elapsed_ms() + 12; elapsed_ms() < end;) compiled(nothing);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 300);
    CHECK(skink_mark(name, NULL, NULL, 0));
    skink_leave(&scope);
}

static __attribute__((noinline)) void throw(void) {
    skink_function *thrower;
    skink_scope frame;
    CHECK(skink_function_new("thrower", "a.toy", 20, 1, &thrower));
    CHECK(skink_interpret(&frame, thrower));
    longjmp(caught, 1);
}

int main(int count, char **arguments) {
    int is_self = count > 1 && !strcmp(arguments[1], "self");
    compile();
    if (count > 1 && !strcmp(arguments[1], "dump")) CHECK(skink_write_jitdump("."));
    skink_scope before_throw;
    CHECK(skink_scope_here(&before_throw));
    if (!setjmp(caught)) throw();
    skink_leave(&before_throw);

    phase("before");
    if (is_self) CHECK(skink_start(NULL));
    phase("during");
    CHECK(skink_code_bailout(code, (skink_site){11, 5, 1}, "not an int"));
    printf("own thread: %d\n", system("grep -qx skink /proc/$PPID/task/*/comm") == 0);
    fflush(stdout);
    if (is_self) {
        CHECK(skink_pause());
        phase("paused");
        CHECK(skink_stop());
        CHECK(skink_save("own.json.gz"));
    }
    if (fork() == 0) return phase("child"), 0;
    wait(NULL);
    phase("after");
}
