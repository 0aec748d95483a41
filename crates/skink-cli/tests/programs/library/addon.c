// A Node.js addon that works under a label as it loads.
#include <skink.h>
#include <time.h>

__attribute__((noinline)) static void crunch(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}

void *napi_register_module_v1(void *environment, void *exports) {
    (void)environment;
    skink_label *label;
    skink_scope scope;
    skink_label_new("loading", "Addon", &label);
    skink_label_enter(&scope, label);
    crunch();
    skink_leave(&scope);
    return exports;
}
