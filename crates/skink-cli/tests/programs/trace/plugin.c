void NAME(void) {}
