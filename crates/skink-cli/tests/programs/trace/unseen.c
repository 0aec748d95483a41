// Makes calls that no probe can record: two before libc has started, and one in a library that binds to glibc's hooks.
#include <dlfcn.h>
#include <string.h>

static void early_leaf(void) {}
static void early(void) { early_leaf(); }
__attribute__((section(".preinit_array"), used)) static void (*const run_early)(void) = early;

int main(int count, char **arguments) {
    void *library = dlopen("./deep.so", RTLD_LAZY | RTLD_DEEPBIND);
    ((void (*)(void))dlsym(library, "deep"))();
    return count > 1 && strcmp(arguments[1], "close") == 0 ? dlclose(library) : 0;
}
