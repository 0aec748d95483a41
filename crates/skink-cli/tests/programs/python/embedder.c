// Loads the Python library that its first argument names, and runs the second as a script.
#include <dlfcn.h>

int main(int count, char **arguments) {
    void *python = count > 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : 0;
    if (!python) return 2;
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    return ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(arguments[2]) != 0;
}
