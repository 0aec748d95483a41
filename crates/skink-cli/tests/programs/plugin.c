#include "burn.h"

SEPARATE void NAME(void) { BURN(40); }
