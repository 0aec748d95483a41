// The floor for a timed trace: hooks that only read the processor's counter.
static volatile unsigned long long last;

void __cyg_profile_func_enter(void *function, void *site) { last = __builtin_ia32_rdtsc(); }
void __cyg_profile_func_exit(void *function, void *site) { last = __builtin_ia32_rdtsc(); }
