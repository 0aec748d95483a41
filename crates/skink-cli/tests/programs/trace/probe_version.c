// Joins a trace as skink-probe does, claiming the interface version that the macro VERSION gives.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t (*define)(const char *name, const char *script, uint32_t line);
    void (*enter)(uint64_t);
    void (*leave)(uint64_t);
    int64_t (*suspend)(uint64_t);
    void (*resume)(uint64_t, int64_t);
} host_v1;

int main(void) {
    if (!((bool (*)(uint32_t))dlsym(RTLD_DEFAULT, "skink_trace_check_version"))(VERSION)) return 0;
    const host_v1 *host = ((const host_v1 *(*)(void))dlsym(RTLD_DEFAULT, "skink_trace_host_v1"))();
    uint64_t outer = host->define("outer", "main.toy", 1), inner = host->define("inner", "main.toy", 2);
    host->enter(outer);
    host->resume(outer, host->suspend(outer));
    host->enter(inner);
    host->leave(inner);
    host->leave(outer);
    return host->define("unwanted", "main.toy", 3) != 0;
}
