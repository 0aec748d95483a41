// Recurses LEVELS deep in frames of FRAME_BYTES, and works at the bottom.
#include "burn.h"

SEPARATE void bottom(void) { BURN(700); }

SEPARATE void recurse(int levels) {
    volatile char frame[FRAME_BYTES];
    frame[0] = 1;
    if (levels > 1) recurse(levels - 1);
    else bottom();
    sink += frame[0];
}

int main(void) {
    recurse(LEVELS);
#ifdef CRASH
    *(volatile int *)0 = 0;
#endif
    return sink == 0;
}
