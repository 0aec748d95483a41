// The probes and listeners of skink.h. It is C and C++.
#include <assert.h>
#include <skink.h>
#include <stdio.h>
#include <string.h>

static void print(const skink_probe_event *event, void *prefix) {
    printf("%s%c%s %s:%u\n", (const char *)prefix, event->is_entry ? '>' : '<', event->name, event->script, event->line);
}

static void print_name(uint64_t id, const char *name, void *expected_id) {
    printf("%s %d\n", name, id == *(uint64_t *)expected_id);
}

int main(void) {
    skink_probe *outer, *inner;
    assert(skink_probe_new(NULL, "app.toy", 1, &outer) == SKINK_INVALID && outer == NULL);
    assert(skink_probe_new("outer", "app.toy", 1, &outer) == SKINK_OK);
    assert(skink_probe_new("inner", "app.toy", 2, &inner) == SKINK_OK);
    printf("enabled %d\n", skink_probes_enabled());

    uint64_t first, second;
    skink_probe_enter(outer);
    assert(skink_listener_add("none", NULL, NULL, &first) == SKINK_INVALID);
    assert(skink_listener_add("first", print, (void *)"1", &first) == SKINK_OK);
    assert(skink_listener_add("second", print, (void *)"2", &second) == SKINK_OK);
    assert(skink_listeners_list(print_name, &second) == SKINK_OK);
    skink_probe_enter(inner);
    assert(skink_listener_remove(first) == SKINK_OK && skink_listener_remove(first) == SKINK_INVALID);
    skink_probe_enter(NULL);
    skink_probe_leave(inner);
    assert(skink_listener_remove(second) == SKINK_OK);
    skink_probe_leave(outer);
    skink_probe_free(outer);
    skink_probe_free(inner);
}
