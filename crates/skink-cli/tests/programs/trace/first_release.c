// Stands for a program that has the first release's probes linked in, and must join every later `skink trace`.
// Do not change it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

typedef struct {
    uint64_t (*define)(const char *name, const char *script, uint32_t line);
    void (*enter)(uint64_t);
    void (*leave)(uint64_t);
    int64_t (*suspend)(uint64_t);
    void (*resume)(uint64_t, int64_t);
} host_v1;

int main(void) {
    const host_v1 *host = ((const host_v1 *(*)(void))dlsym(RTLD_DEFAULT, "skink_trace_host_v1"))();
    uint64_t outer = host->define("outer", "old.toy", 1), inner = host->define("inner", "old.toy", 2);
    host->enter(outer);
    host->resume(outer, host->suspend(outer));
    host->enter(inner);
    host->leave(inner);
    host->leave(outer);
    return host->define("unwanted", "old.toy", 3) != 0;
}
