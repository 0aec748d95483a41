// Loads two plugins in turn, by bare name, so through its own RUNPATH. Prints whether they shared an address.
#include "burn.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *call(const char *file, const char *name) {
    void *plugin = dlopen(file, RTLD_NOW);
    if (!plugin) exit(1);
    void (*function)(void) = dlsym(plugin, name);
    function();
    dlclose(plugin);
    return function;
}

SEPARATE void *use_red(void) { void *at = call("libred.so", "red"); sink++; return at; }
SEPARATE void *use_tan(void) { void *at = call("libtan.so", "tan_"); sink++; return at; }

int main(void) {
    int shared = 0;
    for (int round = 0; round < 8; round++) shared |= use_red() == use_tan();
    puts(shared ? "same address" : "different addresses");
}
