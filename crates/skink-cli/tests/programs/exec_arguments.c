// Runs its arguments as a command. Linked statically, it stands for a program that starts others without glibc's help.
#include <unistd.h>

int main(int count, char **arguments) { return execv(arguments[1], arguments + 1); }
