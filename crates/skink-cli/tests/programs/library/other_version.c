// Asks to join the recording as the library does, but with an interface version that does not exist.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    static long library[64];
    void *host = NULL;
    int (*attach)(unsigned, void *, void **) = dlsym(RTLD_DEFAULT, "skink_attach_library");
    attach(99, library, &host);
    puts(host ? "attached" : "not attached");
}
