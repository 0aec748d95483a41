/* Skink: a sampling profiler to link into a JIT or any other program. Build with `pkg-config --cflags --libs skink`.
 *
 * Any function may be called from any thread, but none from a signal handler. Text is UTF-8, ends in a NUL, and is
 * copied. Lines and columns count from 1, and are 0 where they are not known. The manual is docs/embedding.md. */
#ifndef SKINK_H
#define SKINK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One of the values below. A call that fails does nothing, and sets whatever it was to make to NULL. */
typedef int skink_status;
enum {
    SKINK_OK = 0,
    SKINK_INVALID = 1, /* A null pointer, bad UTF-8, or an impossible option or description. */
    SKINK_ALREADY_STARTED = 2,
    SKINK_NOT_STARTED = 3,
    SKINK_OVERLAP = 4, /* The range overlaps code that is still registered. */
    SKINK_CANNOT_WRITE = 5,
    SKINK_UNAVAILABLE = 6, /* This process cannot be sampled. */
    SKINK_INTERNAL = 7     /* A fault in Skink. */
};

/* Why this thread's last failed call failed. It is valid until the next one. */
const char *skink_last_error(void);

/* ---- Control ---- */

enum { SKINK_WALL = 1, SKINK_NO_SOURCE = 2 };

/* 0 leaves an option at its default. */
typedef struct {
    size_t size;         /* sizeof(skink_options) */
    uint32_t rate_hz;    /* Samples for each second of CPU time: 1000, up to 10000. */
    uint32_t flags;
    uint64_t keep_ms;    /* How much of the past to keep: all, or at least 10. */
    uint64_t keep_bytes; /* The same in bytes: 64 MiB, or at least 64 KiB. */
} skink_options;

/* Samples every thread, and discards the last recording. `options` may be NULL. */
skink_status skink_start(const skink_options *options);
skink_status skink_pause(void);
skink_status skink_resume(void);
skink_status skink_stop(void);
/* Writes the current recording, or the last. It is gzipped unless the path ends in .json. */
skink_status skink_save(const char *path);

enum { SKINK_STOPPED = 0, SKINK_RUNNING = 1, SKINK_PAUSED = 2 };
int skink_state(void);
/* Whether samples and markers are being taken, on this program's word or that of `skink record`. */
int skink_is_sampling(void);

/* Has this thread sampled from now on, and not only once Skink has found it. It also unblocks SIGURG for the thread,
 * and gives it an alternate signal stack if it has none. Most threads need no such call. */
void skink_register_thread(void);

/* ---- Annotations ----
 *
 * A category is "GC", "Compilation", "JIT", "Native", "Other", or one of your own. NULL is "Native" for a label,
 * which leaves the category as it was, and "Other" for a marker. While nothing is recorded, the inline functions
 * do nothing, and check nothing. */

/* Not for direct use. */
extern const unsigned char *const skink_active;
#define SKINK_IS_ACTIVE() __builtin_expect(__atomic_load_n(skink_active, __ATOMIC_RELAXED), 0)
#define SKINK_NO_DEPTH SIZE_MAX
#define SKINK_IN_CALLER static inline __attribute__((always_inline))
#define SKINK_STACK_ADDRESS() ((uintptr_t)__builtin_dwarf_cfa() - 1)

/* A label's frame, or an interpreter's. It lies in the native function that enters it, which must not return before it
 * is left. */
typedef struct {
    size_t depth, reserved;
} skink_scope;

typedef struct skink_label skink_label;
skink_status skink_label_new(const char *name, const char *category, skink_label **made);
void skink_label_free(skink_label *label);

skink_status skink_label_enter_(skink_scope *scope, const skink_label *label, uintptr_t stack_address);
void skink_leave_(const skink_scope *scope);

SKINK_IN_CALLER skink_status skink_label_enter(skink_scope *scope, const skink_label *label) {
    if (SKINK_IS_ACTIVE() || !scope) return skink_label_enter_(scope, label, SKINK_STACK_ADDRESS());
    scope->depth = SKINK_NO_DEPTH;
    return SKINK_OK;
}

/* Ends the frame, and any that were entered after it. */
static inline void skink_leave(const skink_scope *scope) {
    if (scope && scope->depth != SKINK_NO_DEPTH) skink_leave_(scope);
}

/* Enters no frame. Call it before setjmp, and skink_leave after longjmp to end the frames that were skipped. */
skink_status skink_scope_here(skink_scope *scope);
skink_status skink_set_line(const skink_scope *scope, uint32_t line);

enum { SKINK_INTEGER = 0, SKINK_NUMBER = 1, SKINK_TEXT = 2 };

typedef struct {
    const char *name;
    uint32_t kind;
    union {
        int64_t integer;
        double number;
        const char *text;
    } value;
} skink_field;

skink_status skink_mark_(const char *name, const char *category, const skink_field *fields, size_t count);
uint64_t skink_interval_start_(void);
skink_status skink_interval_end_(uint64_t start, const char *name, const char *category, const skink_field *fields,
                                 size_t count);

/* An instant on this thread, with up to 32 fields. */
static inline skink_status skink_mark(const char *name, const char *category, const skink_field *fields, size_t count) {
    return SKINK_IS_ACTIVE() ? skink_mark_(name, category, fields, count) : SKINK_OK;
}

static inline uint64_t skink_interval_start(void) { return SKINK_IS_ACTIVE() ? skink_interval_start_() : 0; }

/* A marker from `start`, which skink_interval_start returned, until now. */
static inline skink_status skink_interval_end(uint64_t start, const char *name, const char *category,
                                              const skink_field *fields, size_t count) {
    return start ? skink_interval_end_(start, name, category, fields, count) : SKINK_OK;
}

/* A quantity to plot over time. It starts at 0, and is read at each sample. */
typedef struct skink_counter skink_counter;
skink_status skink_counter_new(const char *name, skink_counter **made);
void skink_counter_free(skink_counter *counter);
skink_status skink_counter_set(const skink_counter *counter, int64_t value);
skink_status skink_counter_add(const skink_counter *counter, int64_t change);
/* For generated code to write to, until the counter is freed. NULL for NULL. */
int64_t *skink_counter_address(const skink_counter *counter);

skink_status skink_set_thread_name(const char *name);

/* ---- For JITs ----
 *
 * All of this works whether or not anything is recorded, so sampling can start at any moment. */

/* A function of the guest language. Code that has been registered does not need it any more. */
typedef struct skink_function skink_function;
skink_status skink_function_new(const char *name, const char *file, uint32_t line, uint32_t column,
                                skink_function **made);
void skink_function_free(skink_function *function);

skink_status skink_interpret_(skink_scope *scope, const skink_function *function, uintptr_t stack_address);

/* An interpreter's frame, until skink_leave. */
SKINK_IN_CALLER skink_status skink_interpret(skink_scope *scope, const skink_function *function) {
    return skink_interpret_(scope, function, SKINK_STACK_ADDRESS());
}

/* The JIT has given up on optimizing it. */
skink_status skink_not_optimized(const skink_function *function, const char *reason);

/* For `call`: here the code stands for no guest function. */
#define SKINK_NO_FUNCTION UINT32_MAX

/* A place in the source. */
typedef struct {
    uint32_t line, column;
    uint32_t call; /* 0 in the code's own function, and N in the callee of its Nth inlined call. */
} skink_site;

typedef struct {
    const skink_function *callee;
    skink_site site;
} skink_inlined_call;

/* It holds from its offset until the next. A caller's frame is looked up inside its call instruction. */
typedef struct {
    uint32_t offset;
    skink_site site;
} skink_position;

/* What one of an operation's values has been. */
typedef struct {
    const char *value;        /* Which one, such as "left operand". */
    const char *machine_type; /* May be NULL. */
    const char *const *seen;
    size_t seen_count;
} skink_types;

typedef struct {
    const char *strategy, *outcome;
} skink_attempt;

/* What the compiler saw and tried. Samples get it if their position has exactly this site. */
typedef struct {
    skink_site site;
    const skink_types *types;
    size_t type_count;
    const skink_attempt *attempts;
    size_t attempt_count;
} skink_optimization;

enum { SKINK_FROM_STACK_POINTER = 0, SKINK_FROM_FRAME_POINTER = 1 };

/* How to get to the caller, from its offset until the next. The last two are multiples of 8, from -1024 to 1016.
 *
 *   caller's stack pointer = base + bytes
 *   return address         = *(caller's stack pointer + return_address_at), or for 0, in the link register
 *   caller's frame pointer = *(caller's stack pointer + frame_pointer_at), or for 0, unchanged */
typedef struct {
    uint32_t offset;
    uint32_t base;
    int32_t bytes, return_address_at, frame_pointer_at;
} skink_step;

/* The frame's size during one call, for code without a frame pointer. Its return address is its last word. */
typedef struct {
    uint32_t return_offset, bytes;
} skink_frame_size;

enum { SKINK_OPTIMIZED = 1 };

/* Lists with offsets are in ascending order. Code without steps or frame sizes must keep the usual frame record. */
typedef struct {
    size_t size;                    /* sizeof(skink_code_info) */
    const skink_function *function; /* NULL for a stub, such as a trampoline, which has no sites. */
    const char *name;               /* The tier's, or the stub's. */
    uint32_t flags;
    const skink_inlined_call *inlined;
    size_t inlined_count;
    const skink_position *positions;
    size_t position_count;
    const skink_optimization *optimizations;
    size_t optimization_count;
    const skink_step *steps;
    size_t step_count;
    const skink_frame_size *frame_sizes;
    size_t frame_size_count;
} skink_code_info;

typedef struct skink_code skink_code;
/* Call once the code is in place, and before it runs. */
skink_status skink_code_register(const skink_code_info *info, const void *start, size_t length, skink_code **made);
/* Call once no frame runs it, and before its memory is used again. */
void skink_code_discard(skink_code *code);
/* Call once it has been copied, and before it runs there. No other call on this code may be under way. */
skink_status skink_code_move(skink_code *code, const void *start);
/* A speculation has failed in one frame, and the code is kept. */
skink_status skink_code_bailout(const skink_code *code, skink_site site, const char *reason);
/* It will not be entered again. Frames that are still in it keep their names. */
skink_status skink_code_invalidate(const skink_code *code, skink_site site, const char *reason);

/* Writes all code, from now on and what is registered already, to jit-PID.dump in `folder`, for perf. */
skink_status skink_write_jitdump(const char *folder);

/* ---- Probes ----
 *
 * A site says that a function is entered or left. It feeds every listener, `skink trace` and the USDT probes, and while
 * none of them listens it costs one predictable branch. Define SKINK_NO_PROBES to compile the sites out. The manual is
 * docs/probes.md. */

typedef struct skink_probe skink_probe;
/* One for each function, whichever tier runs it and wherever it is inlined. */
skink_status skink_probe_new(const char *name, const char *script, uint32_t line, skink_probe **made);
void skink_probe_free(skink_probe *probe);

/* For generated code, which should call these two only while the word at the gate is not 0. */
extern const uint32_t *const skink_probe_gate;
void skink_probe_enter_(const skink_probe *probe);
void skink_probe_leave_(const skink_probe *probe);

int skink_probes_enabled_(void);
#ifdef SKINK_NO_PROBES
#define SKINK_MAY_LISTEN() 0
#else
#define SKINK_MAY_LISTEN() __builtin_expect(__atomic_load_n(skink_probe_gate, __ATOMIC_RELAXED) != 0, 0)
#endif

static inline void skink_probe_enter(const skink_probe *probe) {
    if (SKINK_MAY_LISTEN()) skink_probe_enter_(probe);
}

static inline void skink_probe_leave(const skink_probe *probe) {
    if (SKINK_MAY_LISTEN()) skink_probe_leave_(probe);
}

/* Whether anyone listens now. While nobody does, a JIT can leave its sites out. */
static inline int skink_probes_enabled(void) { return SKINK_MAY_LISTEN() && skink_probes_enabled_(); }

/* It is valid during the callback. Later releases may add fields at its end. */
typedef struct {
    const char *name;
    const char *script;
    uint64_t thread; /* From 1. No other thread of the process has had it. */
    uint32_t line;
    uint8_t is_entry;      /* 1 as the function is entered, and 0 as it is left. */
    uint8_t is_suspension; /* 1 if it is only resumed, or leaves in order to wait. */
} skink_probe_event;

/* The callback runs on the thread of each event, and does not hear of what listeners call. `id` may be NULL. */
skink_status skink_listener_add(const char *name, void (*callback)(const skink_probe_event *event, void *data),
                                void *data, uint64_t *id);
/* Unless a listener calls it, it waits for callbacks that are under way. Then their data can be freed. */
skink_status skink_listener_remove(uint64_t id);
skink_status skink_listeners_list(void (*visit)(uint64_t id, const char *name, void *data), void *data);

/* Not in libskink: a library for `skink trace --listener` defines it, and need not link to anything. */
void skink_listener(const skink_probe_event *event);

#ifdef __cplusplus
}
#endif

#endif
