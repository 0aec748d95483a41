#include "burn.h"
#include <stdlib.h>

SEPARATE void work(long ms) { BURN(ms); }

int main(int count, char **arguments) {
    work(count > 1 ? atol(arguments[1]) : 100);
    return sink == 0;
}
