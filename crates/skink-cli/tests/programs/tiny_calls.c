// Functions so short that most samples land in a prologue or an epilogue.
#define SEPARATE __attribute__((noipa))

static volatile long sink;

SEPARATE void level4(void) { sink = sink * sink * sink; }
SEPARATE void level3(void) { level4(); sink++; }
SEPARATE void level2(long kept) { level3(); sink += kept; }
SEPARATE void level1(void) { volatile char room[200]; room[0] = 1; level2(room[0]); sink++; }

int main(void) {
    for (long i = 0; i < 100000000; i++) level1();
    return 0;
}
