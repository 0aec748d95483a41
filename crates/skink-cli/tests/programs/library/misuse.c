// Each wrong call must give an error with a cause, and leave the profiler working.
#include <skink.h>
#include <stdio.h>
#include <string.h>

static int failures;

static void expect(skink_status found, skink_status wanted, const char *words, int line) {
    if (found == wanted && (!words || strstr(skink_last_error(), words))) return;
    printf("line %d: %d, %s\n", line, found, skink_last_error());
    failures++;
}

#define OK(call) expect(call, SKINK_OK, NULL, __LINE__)
#define FAILS(call, status, words) expect(call, status, words, __LINE__)
#define INVALID(call, words) FAILS(call, SKINK_INVALID, words)

int main(void) {
    static char memory[256];
    const char *bad = "caf\xe9";
    skink_label *label = (skink_label *)memory;
    skink_function *function;
    skink_counter *counter;
    skink_code *code, *other;
    skink_scope scope;

    FAILS(skink_stop(), SKINK_NOT_STARTED, "not been started");
    FAILS(skink_save("early.json"), SKINK_NOT_STARTED, NULL);
    INVALID(skink_start(&(skink_options){0}), "does not begin with its size");
    INVALID(skink_start(&(skink_options){sizeof(skink_options), .rate_hz = 10001}), "not 10001");
    INVALID(skink_start(&(skink_options){sizeof(skink_options), .flags = 64}), "flag");
    struct { skink_options options; size_t later; } newer = {{sizeof newer}, 1};
    INVALID(skink_start(&newer.options), "a later Skink");
    OK(skink_start(NULL));
    FAILS(skink_start(NULL), SKINK_ALREADY_STARTED, "already");
    INVALID(skink_save(NULL), "the path is null");
    FAILS(skink_save("missing/profile.json"), SKINK_CANNOT_WRITE, "its folder does not exist");
    INVALID(skink_write_jitdump(NULL), "null");
    FAILS(skink_write_jitdump("missing"), SKINK_CANNOT_WRITE, "missing/jit-");

    INVALID(skink_label_new(bad, NULL, &label), "the name is not UTF-8");
    failures += label != NULL;
    INVALID(skink_label_new(NULL, NULL, &label), "the name is null");
    INVALID(skink_label_new("a", NULL, NULL), "null");
    INVALID(skink_label_enter(&scope, NULL), "the label is null");
    skink_leave(&scope);
    INVALID(skink_label_enter(NULL, NULL), "the scope is null");
    INVALID(skink_interpret(&scope, NULL), "the function is null");
    INVALID(skink_set_line(NULL, 1), "null");
    INVALID(skink_scope_here(NULL), "null");
    INVALID(skink_mark(NULL, NULL, NULL, 0), "null");
    INVALID(skink_mark("a", bad, NULL, 0), "the category is not UTF-8");
    INVALID(skink_mark("a", NULL, NULL, 1), "has a count");
    INVALID(skink_mark("a", NULL, &(skink_field){"f", 9, {0}}, 1), "kind");
    INVALID(skink_interval_end(skink_interval_start(), "a", NULL, &(skink_field){"f", SKINK_TEXT, {.text = bad}}, 1), "UTF-8");
    INVALID(skink_counter_new(bad, &counter), "UTF-8");
    INVALID(skink_counter_set(NULL, 1), "null");
    INVALID(skink_counter_add(NULL, 1), "null");
    INVALID(skink_set_thread_name(NULL), "null");
    INVALID(skink_function_new("f", NULL, 1, 1, &function), "the file is null");
    INVALID(skink_not_optimized(NULL, "why"), "null");
    skink_leave(NULL), skink_label_free(NULL), skink_counter_free(NULL), skink_function_free(NULL), skink_code_discard(NULL);
    failures += skink_counter_address(NULL) != NULL;

    OK(skink_function_new("f", "a.toy", 1, 1, &function));
#define REGISTER(...) skink_code_register(&(skink_code_info){sizeof(skink_code_info), function, "Tier", __VA_ARGS__}, memory, 64, &code)
    INVALID(skink_code_register(NULL, memory, 64, &code), "null");
    INVALID(REGISTER(.flags = 2), "flag");
    INVALID(REGISTER(.position_count = 1), "positions is null");
    INVALID(REGISTER(.inlined = &(skink_inlined_call){NULL, {1, 1, 0}}, .inlined_count = 1), "a callee is null");
    INVALID(REGISTER(.inlined = &(skink_inlined_call){function, {1, 1, 1}}, .inlined_count = 1), "cycle");
    INVALID(REGISTER(.steps = &(skink_step){0, 2, 8, -8, 0}, .step_count = 1), "base");
    INVALID(REGISTER(.steps = &(skink_step){0, 0, -8, -8, 0}, .step_count = 1), "negative");
    INVALID(REGISTER(.optimizations = &(skink_optimization){.attempts = &(skink_attempt){"a", bad}, .attempt_count = 1},
                     .optimization_count = 1), "an outcome is not UTF-8");
    OK(REGISTER(.flags = SKINK_OPTIMIZED));
    skink_code_info stub = {sizeof stub, .name = "stub"};
    INVALID(skink_code_register(&stub, memory + 64, 0, &other), "empty");
    FAILS(skink_code_register(&stub, memory + 63, 2, &other), SKINK_OVERLAP, "overlaps");
    INVALID(skink_code_move(code, NULL), "null");
    INVALID(skink_code_move(NULL, memory), "null");
    INVALID(skink_code_bailout(code, (skink_site){1, 1, 0}, bad), "UTF-8");
    INVALID(skink_code_invalidate(NULL, (skink_site){1, 1, 0}, "why"), "null");

    OK(skink_mark("still works", NULL, NULL, 0));
    OK(skink_stop());
    OK(skink_save("profile.json.gz"));
    return failures;
}
