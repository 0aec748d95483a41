// A preloaded library that turns on SpiderMonkey's profiling mode, and never takes a sample.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#define NEW_CONTEXT "_Z13JS_NewContextjP9JSRuntime"

void *new_context(unsigned max_bytes, void *parent) __asm__(NEW_CONTEXT);
void set_stack(void *cx, void *stack) __asm__("_ZN2js24SetContextProfilingStackEP9JSContextP14ProfilingStack");
void enable_stack(void *cx, _Bool enabled) __asm__("_ZN2js27EnableContextProfilingStackEP9JSContextb");

void *new_context(unsigned max_bytes, void *parent) {
    void *cx = ((typeof(&new_context))dlsym(RTLD_NEXT, NEW_CONTEXT))(max_bytes, parent);
    set_stack(cx, calloc(1, 24));
    enable_stack(cx, 1);
    return cx;
}
