// Reports allocations inside labels. With an argument it profiles itself. It prints the interval that is wanted.
#include <pthread.h>
#include <skink.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef OLD_AGENT
// Stands in for the agent of a release that took no allocations.
static uint64_t epoch(void) { return 1; }
static _Bool yes(void) { return 1; }
int skink_attach_library(unsigned version, void *library, void ***host) {
    static void *table[] = {epoch, yes, yes, yes};
    *host = table;
    return 0;
}
#endif

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s\n", #condition), exit(1)))

static void allocate(const char *name, int count, uint64_t bytes, int is_kept) {
    static skink_allocation_sampler sampler;
    skink_label *label;
    skink_scope scope;
    CHECK(!skink_label_new(name, NULL, &label) && !skink_label_enter(&scope, label));
    while (count--) {
        skink_allocation *made;
        CHECK(!skink_allocation_count(&sampler, bytes, &made));
        if (made && !is_kept) skink_allocation_free(made);
    }
    skink_leave(&scope);
}

static void *hand_over(void *result) {
    skink_label *label;
    skink_scope scope;
    skink_allocation **made = result;
    skink_register_thread();
    CHECK(!skink_label_new("exact", NULL, &label) && !skink_label_enter(&scope, label));
    CHECK(!skink_allocation_report(1000, 0, &made[0]) && !skink_allocation_report(234, 0, &made[1]));
    skink_leave(&scope);
    return NULL;
}

int main(int count, char **arguments) {
    skink_options options = {.size = sizeof options, .rate_hz = 8000, .flags = SKINK_ALLOCATIONS};
    if (count > 1) CHECK(!skink_start(&options));
    skink_allocation *made[2];
    CHECK(skink_allocation_count(NULL, 1, made) == SKINK_INVALID && skink_allocation_report(1, 0, NULL) == SKINK_INVALID);
    allocate("small", 4000000, 24, 0);
    allocate("large", 1600, 40000, 1);

    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, hand_over, made) && !pthread_join(thread, NULL));
    printf("%d %d\n", (int)skink_allocation_interval(), made[0] != NULL);
    skink_allocation_free(made[0]);
    if (count > 1) CHECK(!skink_save(arguments[1]));
}
