// Runs the `main` of a library, which keeps the libraries that it needs to itself.
#include <dlfcn.h>

int main(int count, char **arguments) {
    int (*run)(int, char **) = dlsym(dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL), "main");
    return run(count - 1, arguments + 1);
}
