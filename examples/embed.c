// A program that profiles itself: a tiny interpreter, with labels, a marker and a counter.
//
//     cargo xtask install-c target/prefix
//     export PKG_CONFIG_PATH=$PWD/target/prefix/lib/pkgconfig LD_LIBRARY_PATH=$PWD/target/prefix/lib
//     cc -O2 -g examples/embed.c $(pkg-config --cflags --libs skink) -o target/embed
//     target/embed && skink report --tree
#include <skink.h>
#include <stdio.h>
#include <stdlib.h>

static skink_function *collatz;
static skink_label *searching;
static skink_counter *longest;

static void check(skink_status status) {
    if (status == SKINK_OK) return;
    fprintf(stderr, "skink: %s\n", skink_last_error());
    exit(1);
}

// Stands for an interpreter's loop, running the guest function `collatz`.
static __attribute__((noinline)) long interpret(long n) {
    skink_scope frame;
    skink_interpret(&frame, collatz);
    skink_set_line(&frame, 2);
    long steps = 0;
    for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    skink_leave(&frame);
    return steps;
}

static __attribute__((noinline)) long search(long limit) {
    skink_scope scope;
    skink_label_enter(&scope, searching);
    uint64_t start = skink_interval_start();
    long best = 0;
    for (long n = 1; n < limit; n++) {
        long steps = interpret(n);
        if (steps > best) skink_counter_set(longest, best = steps);
    }
    skink_field fields[] = {{"limit", SKINK_INTEGER, {.integer = limit}}};
    skink_interval_end(start, "search", "Search", fields, 1);
    skink_leave(&scope);
    return best;
}

int main(void) {
    check(skink_function_new("collatz", "numbers.toy", 1, 1, &collatz));
    check(skink_label_new("searching", "Search", &searching));
    check(skink_counter_new("longest chain", &longest));

    check(skink_start(NULL));
    printf("%ld steps\n", search(3000000));
    check(skink_stop());
    check(skink_save("profile.json.gz"));
}
